"""The recipe of a user's objective."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from actsearch.errors import InputError
from actsearch.evaluation.objective import location
from actsearch.evaluation.objective.code import Code, capture
from actsearch.evaluation.objective.evaluator import ObjectiveEvaluator
from actsearch.evaluation.task import Task


@dataclass(frozen=True, eq=False)
class Objective(Task):
    kind: ClassVar[str] = "objective"

    code: str = ""  # its hash
    settings: Mapping[str, Any] = field(default_factory=dict)
    metric: str = ""
    minimize: bool = False
    budget: float = 1.0
    name: str = field(default="", compare=False)
    location: str = field(default="", compare=False)
    captured: Code | None = field(default=None, compare=False, repr=False)

    def running(self, objective: Callable | str | None) -> Self:
        """With this objective, or else with the one that is now at the stored location."""
        if not (objective := objective or self.location):
            raise InputError(
                f"the objective {self.name} is in no file; pass it to the Python function again"
            )
        function = location.load(objective) if isinstance(objective, str) else objective
        if not callable(function):
            raise InputError(f"an objective is a function, not {function!r:.80}")
        code, place = capture(function), location.location_of(objective)
        name = getattr(function, "__name__", type(function).__name__)
        return replace(self, code=code.hash, captured=code, name=name, location=place)

    def scored_by(self, metric: str | None, minimize: bool | None) -> Self:
        if type(metric or "") is not str or type(minimize or False) is not bool:
            raise InputError("metric must be a name, and minimize true or false")
        if metric and metric.lower().startswith(("test_", "test/")):
            raise InputError("the test split must not steer a search: choose a validation metric")
        direction = self.minimize if minimize is None else minimize
        return replace(self, metric=metric or self.metric, minimize=direction)

    @property
    def score_name(self) -> str:
        return self.metric or "score"

    @property
    def architecture(self) -> str:
        return self.recipe().hash

    @property
    def tuning(self) -> tuple[float | None, str]:
        rate = self.settings.get("learning_rate")
        return rate if type(rate) in (int, float) else None, ""

    def changed(self, values: Mapping[str, Any]) -> Self:
        try:
            plain = json.loads(json.dumps(dict(values), allow_nan=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"settings are numbers, text, lists and tables: {error}") from None
        return replace(self, settings={**self.settings, **plain})

    def shortened(self, share: float) -> Self:
        return replace(self, budget=share)

    def evaluator(self, device: str, threads: int) -> ObjectiveEvaluator:
        assert self.captured, "`running` comes first"
        return ObjectiveEvaluator(self.captured, device, threads)
