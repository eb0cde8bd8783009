"""The small frozen values that controllers, workers, the database and evaluators exchange."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Protocol

VARIATIONS = ("both", "weights", "data", "nothing")  # what differs between repeated trainings


@dataclass(frozen=True)
class Recipe:
    """All that defines a training besides function and seeds. Scores compare only within one."""

    task: str
    settings: Mapping[str, Any]  # plain JSON values; a task leaves out those at their default

    @cached_property
    def hash(self) -> str:
        text = json.dumps([self.task, dict(self.settings)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.hash)

    @property
    def sign(self) -> int:
        """The factor that makes a higher score a better one."""
        return -1 if self.settings.get("minimize") else 1


@dataclass(frozen=True)
class Seeds:
    weights: int
    data: int  # order and augmentation

    def varied(self, what: str, seed: int) -> "Seeds":
        """`what` is one of `VARIATIONS`."""
        weights, data = what in ("weights", "both"), what in ("data", "both")
        return Seeds(seed if weights else self.weights, seed if data else self.data)


@dataclass(frozen=True)
class Trial:
    formula: str
    recipe: Recipe
    seeds: Seeds


@dataclass(frozen=True)
class Scored:
    kind: ClassVar[str] = "scored"
    score: float  # finite, and never from the test split
    metrics: Mapping[str, float | None] = field(default_factory=dict)
    curve: tuple[tuple[int, float], ...] = ()  # step, training loss
    artifacts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Diverged:
    """The function's fault. It ranks below every score."""

    kind: ClassVar[str] = "diverged"
    message: str
    metrics: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Failed:
    """An error in the task or in this product. It says nothing about the function."""

    kind: ClassVar[str] = "failed"
    message: str


class TimedOut(Failed):
    """Its worker may still be busy with it, and is replaced."""

    @classmethod
    def after(cls, seconds: float) -> "TimedOut":
        return cls(f"stopped at the time-out of {seconds:g} s")


@dataclass(frozen=True)
class Lost:
    """The machine's fault. The trial gets another attempt."""

    kind: ClassVar[str] = "lost"
    message: str


class OutOfMemory(Lost):
    """On a shared card, the next attempt has the card to itself."""


Outcome = Scored | Diverged | Failed | Lost


class Context(Protocol):
    """An evaluator's link to the driver, which may be on another machine."""

    def fetch(self, data_hash: str) -> Mapping[str, Any]:
        """The data set's arrays, read-only."""

    def report(self, done: float) -> None:
        """Give the share of the training that is done. Raises if the trial was cancelled."""

    def checkpoint_due(self) -> bool: ...

    def save_checkpoint(self, state: bytes) -> None: ...

    def load_checkpoint(self) -> bytes | None:
        """What an earlier attempt at this trial last saved."""


class Evaluator(Protocol):
    def evaluate(self, trial: Trial, context: Context) -> Outcome: ...
