"""The evaluator of image recipes, and how a recipe is completed for this machine and data."""

import time
from dataclasses import replace

import torch

from actsearch.errors import InputError
from actsearch.evaluation import hardware
from actsearch.evaluation.child import Child
from actsearch.evaluation.data.batches import Images, training_size
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.settings import NUMERICS, Settings
from actsearch.evaluation.trainer import train
from actsearch.records import Context, Lost, Outcome, Trial
from actsearch.space.parser import parse


def complete(settings: Settings, dataset: Dataset, device: torch.device) -> Settings:
    """Pin all that the user left open and that a score depends on."""
    available = training_size(len(dataset.train_labels), settings.validation)
    if settings.batch_size > available:
        raise InputError(f"batch_size is {settings.batch_size}, but only {available} images train")
    auto = settings.precision == "auto"
    precision = hardware.fast_precision(device) if auto else settings.precision
    return replace(settings, precision=precision, data_hash=dataset.hash, numerics=NUMERICS)


class ImageEvaluator:
    """Lives as long as its worker, and keeps the data on the device between trials."""

    def __init__(self, device: str, threads: int) -> None:
        self.device, self.threads = torch.device(device), threads
        self._images: dict[tuple, Images] = {}

    def evaluate(self, trial: Trial, context: Context) -> Outcome:
        settings = Settings.of(trial.recipe)
        hardware.keep_freed_memory()
        torch.set_num_threads(self.threads)
        torch.backends.cudnn.benchmark = True
        torch.set_flush_denormal(True)  # a denormal costs about a hundred cycles on some CPUs
        try:
            images = self._load(settings, context)
            started = time.perf_counter()
            child = Child(parse(trial.formula), settings, trial.seeds, images)
            return train(child, context, started)
        except RuntimeError as error:
            if isinstance(error, torch.OutOfMemoryError) or "allocate memory" in str(error):
                return Lost(f"out of memory: {error}")
            raise
        finally:
            torch.set_flush_denormal(False)

    def _load(self, settings: Settings, context: Context) -> Images:
        key = settings.data_hash, settings.resolution, settings.validation
        if key not in self._images:
            arrays = context.fetch(settings.data_hash)
            self._images[key] = Images(arrays, *key[1:], self.device)
        return self._images[key]
