"""The evaluator of image recipes."""

import torch

from actsearch.evaluation import hardware
from actsearch.evaluation.child import Child
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.settings import Settings
from actsearch.evaluation.trainer import time_step
from actsearch.evaluation.training import prepare, run
from actsearch.records import Context, Outcome, Seeds, Trial
from actsearch.space.parser import parse


class ImageEvaluator:
    """Lives as long as its worker, and keeps the data on the device between trials."""

    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = torch.device(device), threads
        self._images: dict[tuple, Images] = {}

    def evaluate(self, trial: Trial, context: Context) -> Outcome:
        settings = Settings.of_trial(trial)
        key = settings.data_hash, settings.resolution, settings.validation, settings.positive
        with hardware.tuned(self.device, self.threads):
            if key not in self._images:
                self._images[key] = Images(context.fetch(key[0]), *key[1:3], self.device, key[3])
            return run(parse(trial.formula), settings, trial.seeds, self._images[key], context)

    def estimate(self, settings: Settings, dataset: Dataset) -> float:
        """The seconds that one training takes, from a few steps with Swish."""

        def swish() -> Child:
            images = Images(dataset.arrays, settings.resolution, settings.validation, self.device)
            return prepare(parse("swish"), settings, Seeds(0, 0), images)

        step = time_step(swish, self.device, self.threads)
        held = len(dataset.train_labels) - dataset.training_size(settings.validation)
        measured = held + len(dataset.test_labels)
        one = step * (settings.steps + measured / settings.batch_size / 3)  # forward is a third
        return one * (settings.ensemble + 2 * settings.towers)
