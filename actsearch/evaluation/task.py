"""What searches and re-evaluations need to know of any kind of training."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

from actsearch.errors import InputError
from actsearch.records import Evaluator, Recipe


class Data(Protocol):
    """What the driver loads for a task, and the workers fetch by its hash."""

    @property
    def hash(self) -> str: ...

    @property
    def arrays(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Task(ABC):
    """The fields that take part in comparisons make up the recipe. Defaults must never change."""

    kind: ClassVar[str]

    predicting: bool = False  # the outcome holds each example's prediction
    replica: int = 0  # tells apart trainings that differ in nothing else
    gpus: float = field(default=0.0, compare=False)  # that a trial needs; 0 leaves it to `share`
    timeout: float = field(default=0.0, compare=False)  # seconds; 0 is none

    @classmethod
    def of(cls, recipe: Recipe, extras: Mapping[str, Any] | None = None) -> Self:
        stored = {k: tuple(v) if isinstance(v, list) else v for k, v in recipe.settings.items()}
        values: dict[str, Any] = {**stored, **(extras or {})}
        return cls(**values)

    def recipe(self) -> Recipe:
        return self._recipe

    @cached_property
    def _recipe(self) -> Recipe:
        changed = {k: v for k, v in self.values().items() if v != getattr(type(self), k, None)}
        listed = {k: list(v) if isinstance(v, tuple) else v for k, v in changed.items()}
        return Recipe(self.kind, listed)

    def values(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if f.compare}

    def saved(self) -> dict[str, Any]:
        """For a run's settings. The extras change no score."""
        extras = {f.name: getattr(self, f.name) for f in fields(self) if f.repr and not f.compare}
        resolved = self.recipe().settings
        return {
            "task": self.kind,
            "resolved": resolved,
            "extras": extras,
            "metric": self.score_name,
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Task) and self.recipe().hash == other.recipe().hash

    def __hash__(self) -> int:
        return hash(self.recipe())

    @property
    def symmetric(self) -> bool:
        """Whether f(x) and -f(-x) train alike."""
        return False

    @property
    def share(self) -> float:
        """Of a card, or the number of cards, that a trial gets."""
        return self.gpus or 1

    @property
    def score_name(self) -> str:
        return "accuracy"

    @property
    def test_name(self) -> str:
        """The metric that decides a verdict."""
        return "test_" + re.sub("^(validation|valid|val)_", "", self.score_name)

    @property
    @abstractmethod
    def architecture(self) -> str:
        """Recipes that have the same one count once in a sign test."""

    @property
    @abstractmethod
    def tuning(self) -> tuple[float | None, str]:
        """The learning rate, if it has one, and the initialisation."""

    @property
    def usual_rates(self) -> tuple[float, ...]:
        """The learning rates that a re-evaluation chooses from, unless the user gives others."""
        return ()

    @abstractmethod
    def changed(self, values: Mapping[str, Any]) -> Self:
        """With a user's settings, or an error that names the one at fault."""

    @abstractmethod
    def shortened(self, share: float) -> Self | None:
        """A stage of early stopping, unless it would be too short to say anything."""

    @abstractmethod
    def evaluator(self, device: str, threads: int) -> Evaluator: ...

    def for_selu(self) -> list[Self]:
        """With each initialisation that SELU may choose from."""
        return [self]

    def estimate(self, data: Any, device: str, threads: int) -> float | None:
        """The seconds that one training takes, if a few steps can tell."""
        return None

    def tested(self) -> Self:
        """Also measuring the test split."""
        return self

    def load(self, place: Any, loaded: dict[Any, Data]) -> Data | None:
        """Its data, found at `place`. `loaded` is shared by the tasks of one run."""
        return None

    def completed(self, data: Any, fast: Callable[[], str]) -> Self:
        """Pin all that the user left open and that a score depends on. `fast` is a precision."""
        return self

    def pinned_like(self, earlier: "Task") -> Self:
        """With what `completed` chose for an earlier run."""
        return self

    def needing(self, gpus: float | None, timeout: float | None) -> Self:
        task = replace(self, gpus=gpus or self.gpus, timeout=timeout or self.timeout)
        if not all(type(n) in (int, float) and 0 <= n < 1e9 for n in (task.gpus, task.timeout)):
            raise InputError("gpus and timeout must be positive numbers")
        if 0 < task.gpus < 0.01 or (task.gpus > 1 and task.gpus % 1):
            raise InputError(
                f"gpus is a share of one from 0.01, or a whole number, not {task.gpus}"
            )
        return task


def evaluator_key(recipe: Recipe) -> tuple:
    return recipe.task, recipe.settings.get("code")
