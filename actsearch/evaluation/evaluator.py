"""The evaluator of image recipes."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from actsearch.errors import ActsearchError
from actsearch.evaluation import hardware
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.settings import NUMERICS, Settings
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
        settings = Settings.of(trial.recipe)
        key = settings.data_hash, settings.resolution, settings.validation, settings.positive
        if settings.numerics != NUMERICS:
            raise ActsearchError(f"{socket.gethostname()} has another release than the driver")
        with self._tuned():
            if key not in self._images:
                self._images[key] = Images(context.fetch(key[0]), *key[1:3], self.device, key[3])
            return run(parse(trial.formula), settings, trial.seeds, self._images[key], context)

    def estimate(self, settings: Settings, dataset: Dataset) -> float:
        """The seconds that one training takes, from a few steps with Swish."""
        try:
            with self._tuned():
                images = Images(
                    dataset.arrays, settings.resolution, settings.validation, self.device
                )
                step = time_step(prepare(parse("swish"), settings, Seeds(0, 0), images))
        except MemoryError as error:
            raise ActsearchError(f"a {settings.model} does not fit in memory: {error}") from None
        hardware.release_freed_memory()
        measured = len(images.validation.labels) + len(dataset.test_labels)
        one = step * (settings.steps + measured / settings.batch_size / 3)  # forward is a third
        return one * (settings.ensemble + 2 * settings.towers)

    @contextmanager
    def _tuned(self) -> Iterator[None]:
        hardware.keep_freed_memory()
        torch.set_num_threads(self.threads)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device.index or 0)  # Triton launches on the current card
        torch.backends.cudnn.benchmark = True
        torch.set_flush_denormal(True)  # a denormal costs about a hundred cycles on some CPUs
        try:
            with hardware.memory_errors():
                yield
        finally:
            torch.set_flush_denormal(False)
