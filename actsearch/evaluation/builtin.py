"""What the tasks with a built-in model share: checked settings, a schedule, and pinned numerics."""

import math
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

from actsearch.errors import ActsearchError, InputError, unknown
from actsearch.evaluation.task import Task
from actsearch.records import Trial

FEWEST_STEPS = 20  # in a stage of early stopping
NUMERICS = 1  # raise it with any change that makes new scores incomparable with stored ones

_CHOICES = {"precision": ("auto", "bf16", "fp32")}
_RANGES = {
    "validation": (0.001, 0.9),
    "steps": (1, 100_000_000),
    "batch_size": (2, 16_384),
    "learning_rate": (1e-8, 100),
    "weight_decay": (0, 1),
    "warmup": (0, 1),
}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}
_LISTS = {
    "milestones": "shares of the steps like [0.5, 0.75]",
    "rates": "learning rates like [0.01, 0.03]",
}
_OURS = ("test", "data_hash", "numerics", "predicting", "replica", "gpus", "timeout")


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltIn(Task):
    """Stored recipes omit the defaults, so they must never change."""

    choices: ClassVar[Mapping[str, tuple]] = {}
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}

    steps: int = 10_000
    learning_rate: float = 0.1
    warmup: float = 0.05  # a share of the steps
    precision: str = "auto"
    rates: tuple[float, ...] = field(default=(), compare=False)  # for `reevaluate` to choose from
    # Filled in by the product.
    test: bool = False
    data_hash: str = ""
    numerics: int = 0

    @classmethod
    def of_trial(cls, trial: Trial) -> Self:
        if (task := cls.of(trial.recipe)).numerics != NUMERICS:
            raise ActsearchError(f"{socket.gethostname()} has another release than the driver")
        return task

    @property
    def tuning(self) -> tuple[float, str]:
        return self.learning_rate, ""

    @property
    def usual_rates(self) -> tuple[float, ...]:
        return self.rates

    def changed(self, values: Mapping[str, Any]) -> Self:
        if "learning_rate" in values:  # the user's own choice is not to be tuned away
            values = {"rates": (), **values}
        task = replace(self, **{name: self._checked(name, v) for name, v in values.items()})
        task.check()
        return task

    def check(self) -> None:
        """Raise if settings that are each valid do not go together."""

    def shortened(self, share: float) -> Self | None:
        steps = round(self.steps * share)
        return replace(self, steps=steps) if steps >= FEWEST_STEPS else None

    def tested(self) -> Self:
        return replace(self, test=True)

    def completed(self, data: Any, fast: Callable[[], str]) -> Self:
        precision = fast() if self.precision == "auto" else self.precision
        return replace(self, precision=precision, data_hash=data.hash, numerics=NUMERICS)

    def pinned_like(self, earlier: Task) -> Self:
        if not isinstance(earlier, BuiltIn):
            return self
        precision = earlier.precision if self.precision == "auto" else self.precision
        pins: dict = {"data_hash": earlier.data_hash, "numerics": earlier.numerics}
        return replace(self, precision=precision, **pins)

    def rate(self, step: int) -> float:
        warm = (step + 1) / max(1, round(self.warmup * self.steps))
        return self.learning_rate * min(warm, self.annealed(step))

    def annealed(self, step: int) -> float:
        return (1 + math.cos(math.pi * step / self.steps)) / 2

    def _checked(self, name: str, value: Any) -> Any:
        if name not in (names := [f.name for f in fields(self) if f.name not in _OURS]):
            raise unknown("setting", name, names)
        if name in _LISTS:
            listed = type(value) in (list, tuple)
            if not (listed and all(type(v) is float and 0 < v < 1 for v in value)):
                raise InputError(f"{name} are {_LISTS[name]}, not {value!r}")
            return tuple(sorted(value))
        kind = type(getattr(type(self), name))
        if (kind, type(value)) == (float, int) or (
            (kind, type(value)) == (int, float) and value.is_integer()
        ):
            value = kind(value)
        if type(value) is not kind:
            raise InputError(f"{name} must be {_KINDS[kind]}, not {value!r}")
        if choices := {**_CHOICES, **self.choices}.get(name):
            value = value.lower().replace("cifar-", "cifar") if isinstance(value, str) else value
            if value not in choices:
                raise unknown(name, str(value), map(str, choices))
        if (ends := {**_RANGES, **self.ranges}.get(name)) and not ends[0] <= value <= ends[1]:
            raise InputError(f"{name} must be between {ends[0]:,} and {ends[1]:,}, not {value}")
        return value
