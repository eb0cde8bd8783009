"""The functions of a search that no other beats both in score and in cost, or in difference."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TypeVar

from actsearch.db import queries
from actsearch.db.database import open_database
from actsearch.db.queries import Ranked
from actsearch.records import Recipe

R = TypeVar("R", bound=Ranked)

MEASURED = 100  # of the best functions, for their cost


@dataclass(frozen=True)
class Costed(Ranked):
    cost: float  # nanoseconds per value


@dataclass(frozen=True)
class Traded(Ranked):
    quality: float  # the recipe's own score, as a mean over the runs
    delta1: float


def pareto_front(database: str, name: str | None, count: int) -> Sequence[Ranked]:
    """Against prediction difference if the search repeats its trainings, and else against cost."""
    with open_database(database) as connection:
        run = queries.find_run(connection, name, "search")
        if run.settings["runs"] > 1:
            sign, measured = (
                Recipe("", run.settings["resolved"]).sign,
                queries.measured(connection, run),
            )
            traded = [
                Traded(**asdict(e), quality=m["quality"], delta1=m["delta1"]) for e, m in measured
            ]
            traded.sort(key=lambda entry: (-sign * entry.quality, entry.delta1))
            return _front(traded, lambda entry: entry.delta1)
        ranking = queries.ranking(connection, run, max(count, MEASURED))

    from actsearch.layers.cost import nanoseconds_per_value

    scored = (entry for entry in ranking if entry.score is not None)
    costed = (Costed(**asdict(e), cost=round(nanoseconds_per_value(e.formula), 2)) for e in scored)
    return _front(costed, lambda entry: entry.cost)


def _front(best_first: Iterable[R], price: Callable[[R], float]) -> list[R]:
    """Each function that has a lower price than all before it, and the references."""
    front, lowest = [], float("inf")
    for entry in best_first:
        if price(entry) < lowest or entry.reference:
            front.append(entry)
        lowest = min(lowest, price(entry))
    return front
