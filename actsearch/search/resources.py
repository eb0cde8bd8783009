"""Where trials run: the device, threads, workers and data."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from actsearch.errors import InputError
from actsearch.evaluation import hardware
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.data.sources import load_dataset
from actsearch.evaluation.evaluator import ImageEvaluator, complete
from actsearch.evaluation.settings import Settings
from actsearch.workers.inline import InlinePool
from actsearch.workers.pool import CHECKPOINT_SECONDS, Equipment, Pool
from actsearch.workers.ray_pool import RayPool

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Machine:
    """The user's wishes; None leaves the choice to the product. None of these defines a trial."""

    workers: int | None = None
    threads: int | None = None
    device: str | None = None
    data: str | None = None
    address: str | None = None
    checkpoint_seconds: float = CHECKPOINT_SECONDS


class Resources:
    """Checks the wishes and loads the data, so that bad input fails before a worker starts."""

    def __init__(self, machine: Machine, recipes: Iterable[Settings]) -> None:
        if machine.address and machine.workers == 0:
            raise InputError("--workers 0 runs in this process, so it cannot use --address")
        self.machine = machine
        self.device = hardware.choose_device(machine.device)
        self._datasets: dict[str, Dataset] = {}
        self._cards = 0
        if self.device.type == "cuda":
            self._cards = torch.cuda.device_count() if self.device.index is None else 1
        cores = hardware.allowed_cores()
        if machine.workers is not None:
            self.workers = machine.workers
        elif self.device.type == "cpu":
            self.workers = max(1, cores // (machine.threads or 1))
        else:
            sharing = min(map(hardware.children_per_card, recipes))
            self.workers = max(1, min(cores, self._cards * sharing))
        share = max(1, cores // max(1, self.workers))
        self.threads = machine.threads or (share if self.device.type == "cpu" else 1)
        if machine.address:  # this host's cores say nothing about the cluster's
            self.threads = machine.threads or 1
        elif self.threads > share:
            _log.warning("Only %d of %d threads fit on the allowed cores", share, self.threads)
            self.threads = share

    @property
    def data_path(self) -> str | None:
        return self.machine.data and str(Path(self.machine.data).expanduser().resolve())

    def dataset(self, settings: Settings) -> Dataset:
        if settings.dataset not in self._datasets:
            self._datasets[settings.dataset] = load_dataset(settings.dataset, self.machine.data)
        return self._datasets[settings.dataset]

    def complete(self, settings: Settings) -> Settings:
        return complete(settings, self.dataset(settings), self.device)

    def seconds_per_training(self, settings: Settings) -> float:
        """From a few steps in this process."""
        evaluator = ImageEvaluator(str(self.device), self.threads)
        return evaluator.estimate(settings, self.dataset(settings))

    def pool(self) -> Pool:
        """Call after `complete`, for the workers get the data that it loaded."""
        datasets = {dataset.hash: dataset.arrays for dataset in self._datasets.values()}
        evaluator = ImageEvaluator(str(self.device), self.threads)
        equipment = Equipment(evaluator, datasets, self.machine.checkpoint_seconds)
        if self.workers == 0:
            return InlinePool(equipment)
        torch.set_num_threads(1)  # the cores are the workers'
        # Ray hides from a worker all cards but its own, so a named card is not asked of Ray.
        gpus = self._cards if self.device.index is None else 0
        pool = RayPool(equipment, self.workers, self.threads, gpus)
        if self.machine.address:
            pool.join(self.machine.address, self.machine.workers)
        return pool


def with_data(machine: Machine, stored: str | None) -> Machine:
    """A resumed run looks first where it found its data before. The hash is checked anyway."""
    if machine.data or not (stored and Path(stored).exists()):
        return machine
    return replace(machine, data=stored)
