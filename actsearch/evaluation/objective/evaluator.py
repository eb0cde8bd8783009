"""Call an objective, and turn whatever comes of it into an outcome."""

import copy
import logging
import math
import random
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from actsearch.evaluation import hardware
from actsearch.evaluation.objective.code import Code
from actsearch.evaluation.objective.folder import Folder
from actsearch.evaluation.objective.location import describe
from actsearch.evaluation.objective.training import Training
from actsearch.layers.activation import learned_parameters
from actsearch.records import Context, Diverged, Failed, Outcome, Scored, Trial

_log = logging.getLogger(__name__)


class ObjectiveEvaluator:
    """Runs a copy of the objective even in the driver, so that all pools give the same scores."""

    def __init__(self, code: Code, device: str, threads: int) -> None:
        self._code, self._device, self._threads = code, device, threads
        self._objective = code.load()

    def __getstate__(self) -> tuple:
        return self._code, self._device, self._threads

    def __setstate__(self, state: tuple) -> None:
        state[0].install()
        ObjectiveEvaluator.__init__(self, *state)

    def evaluate(self, trial: Trial, context: Context) -> Outcome:
        settings, seeds, began = trial.recipe.settings, trial.seeds, time.perf_counter()
        torch.set_num_threads(self._threads)
        torch.default_generator.manual_seed(seeds.weights)
        if self._device != "cpu":
            torch.manual_seed(seeds.weights)
        random.seed(seeds.weights)
        np.random.seed(seeds.weights)
        try:
            with hardware.memory_errors(), Folder(context).kept() as folder:
                own, budget = copy.deepcopy(settings["settings"]), settings.get("budget", 1.0)
                given = seeds.weights, seeds.data, budget, own, torch.device(self._device)
                training = Training(trial.formula, *given, context.report, folder)
                result = self._objective(training)
        except MemoryError:
            raise
        except Exception as error:
            _log.debug("Training %s failed", trial.formula, exc_info=True)
            return Failed(describe(error))
        artifacts = {"parameters": learned_parameters(training.layers)}
        cost = {"train_s": round(time.perf_counter() - began, 3)}
        return _outcome(result, settings.get("metric"), cost, artifacts)


def _outcome(result: Any, metric: str | None, cost: dict, artifacts: dict) -> Outcome:
    named = result if isinstance(result, Mapping) else {metric or "score": result}
    numbers = {str(name): _number(value) for name, value in named.items()}
    metric = metric or (next(iter(numbers)) if len(numbers) == 1 else "score")
    if metric not in numbers:
        return Failed(f"the objective returned {list(numbers)}: choose one as the metric")
    if (score := numbers[metric]) is None:
        return Failed(f"the objective returned {named[metric]!r:.80}, which is not a number")
    metrics = cost | {
        k: v if math.isfinite(v) else None for k, v in numbers.items() if v is not None
    }
    if not math.isfinite(score):
        return Diverged(f"the {metric} was {score}", metrics)
    return Scored(score, metrics, (), artifacts)


def _number(value: Any) -> float | None:
    try:
        plain = value.item() if isinstance(value, torch.Tensor | np.ndarray) else value
        return None if isinstance(plain, str | bytes) else float(plain)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
