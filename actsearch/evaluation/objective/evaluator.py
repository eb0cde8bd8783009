"""Call an objective, and turn whatever comes of it into an outcome."""

import copy
import logging
import random
import time

import numpy as np
import torch

from actsearch.evaluation import hardware
from actsearch.evaluation.objective.code import Code
from actsearch.evaluation.objective.folder import Folder
from actsearch.evaluation.objective.location import describe
from actsearch.evaluation.objective.result import outcome_of
from actsearch.evaluation.objective.training import Training
from actsearch.layers import histograms
from actsearch.layers.activation import learned_parameters
from actsearch.records import Context, Failed, Outcome, Trial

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
        artifacts: dict = {"parameters": learned_parameters(training.layers)}
        artifacts["histograms"] = histograms.of_parameters(training.layers)
        cost = {"train_s": round(time.perf_counter() - began, 3)}
        return outcome_of(result, settings, cost, artifacts)
