"""The functions of a search that no other beats in both score and cost."""

from dataclasses import asdict, dataclass

from actsearch.db.queries import Ranked
from actsearch.layers.cost import nanoseconds_per_value

MEASURED = 100  # of the best functions


@dataclass(frozen=True)
class Costed(Ranked):
    cost: float  # nanoseconds per value


def pareto_front(ranking: list[Ranked]) -> list[Costed]:
    """Down the ranking, each function that is cheaper than all above it, and the references."""
    front, cheapest = [], float("inf")
    for entry in (entry for entry in ranking if entry.score is not None):
        cost = round(nanoseconds_per_value(entry.formula), 2)
        if cost < cheapest or entry.reference:
            front.append(Costed(**asdict(entry), cost=cost))
        cheapest = min(cheapest, cost)
    return front
