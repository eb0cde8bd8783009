"""What the search loop asks of a strategy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from actsearch.space.expression import Expression
from actsearch.space.grammar import Space
from actsearch.space.screen import screen

STATE_VERSION = 1

State = Mapping[str, bytes]  # in named parts, so that the database rewrites only those that change


@dataclass(frozen=True)
class Brief:
    """What a strategy is told about its search."""

    space: Space
    seed: int = 0
    symmetric: bool = False  # a function and its mirror are one candidate
    starts: Sequence[Expression] = ()  # that the user named
    screen: Callable[[Expression], str | None] = screen  # why a function would not be trained


@dataclass(frozen=True)
class Proposal:
    expression: Expression
    ticket: int  # the controller's own handle, which comes back with the observation


@dataclass(frozen=True)
class Observation:
    ticket: int | None  # None for a function that the controller did not propose
    expression: Expression  # one spelling stands for all those of a function
    score: float | None  # higher is better; None (diverged or screened) ranks below every score
    cached: bool = False  # known already, so that it cost the search nothing
    stage: int = 0  # of early stopping; scores compare only within one


class Controller(Protocol):
    exhaustive: bool  # whether it proposes every spelling once, and then ends

    def propose(self, count: int) -> list[Proposal]:
        """Fewer than `count` only when there are no more. Never waits for observations."""

    def observe(self, observation: Observation) -> None:
        """Observations may come late and in any order."""

    def forget(self, ticket: int) -> None:
        """There will be no observation of this proposal, through no fault of its function."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None: ...
