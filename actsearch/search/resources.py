"""Where trials run: the device, threads, workers and data."""

import logging
import math
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import torch

from actsearch.errors import InputError
from actsearch.evaluation import hardware, repeated
from actsearch.evaluation.task import Data, Task, evaluator_key
from actsearch.records import Context, Evaluator, Outcome, Trial
from actsearch.workers import cluster
from actsearch.workers.cluster import Seat
from actsearch.workers.inline import InlinePool
from actsearch.workers.pool import CHECKPOINT_SECONDS, Equipment, Pool
from actsearch.workers.ray_pool import RayPool
from actsearch.workers.session import ray_session

T = TypeVar("T", bound=Task)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Machine:
    """The user's wishes; None leaves the choice to the product. None of these defines a trial."""

    workers: int | None = None
    threads: int | None = None
    device: str | None = None
    data: str | Sequence | None = None  # a path, or arrays
    address: str | None = None
    checkpoint_seconds: float = CHECKPOINT_SECONDS


class Resources(ExitStack):
    """Checks the wishes and loads the data, so that bad input fails before a worker starts.

    A cluster stays joined until the block ends.
    """

    def __init__(self, machine: Machine, tasks: Iterable[Task]) -> None:
        super().__init__()
        self.machine = machine
        self._tasks, self._loaded = list(tasks), dict[Any, Data]()
        share = max((task.share for task in self._tasks), default=1)
        if share > 1 and machine.device in (None, "auto"):  # it must not end up on a CPU
            self.machine = machine = replace(machine, device="cuda")
        with ExitStack() as joining:
            if machine.address:
                self._join(machine.address, share, joining)
            else:
                self._measure_host(share)
            self.push(joining.pop_all())

    def _join(self, address: str, share: float, stack: ExitStack) -> None:
        """The driver's own hardware says nothing about the cluster's."""
        machine = self.machine
        if machine.workers == 0:
            raise InputError("--workers 0 runs in this process, so it cannot use --address")
        if machine.device not in (None, "auto", "cpu", "cuda", "gpu"):
            raise InputError("with --address, --device is cpu or cuda: Ray chooses the cards")
        stack.enter_context(ray_session(address))
        cuda = machine.device != "cpu" and cluster.has_cards()
        if machine.device in ("cuda", "gpu") and not cuda:
            raise InputError(f"the cluster at {address} has no GPU")
        self.device, self.workers = torch.device("cuda" if cuda else "cpu"), machine.workers
        self.seat = Seat(machine.threads or 1, share * cuda)
        if cluster.seats(Seat()) and not cluster.seats(self.seat):
            raise InputError(f"no node of the cluster at {address} has room for {self.seat}")

    def _measure_host(self, share: float) -> None:
        machine, cores = self.machine, hardware.allowed_cores()
        self.device = hardware.choose_device(machine.device)
        self._cards = hardware.visible_cards(self.device)
        by_cards = int(len(self._cards) * Seat(cards=share).per_card // max(1, share))
        if share > 1 and self._cards and by_cards < (machine.workers or 1):
            wanted = share * (machine.workers or 1)
            raise InputError(f"that needs {wanted:g} GPUs, and {len(self._cards)} are allotted")
        if (workers := machine.workers) is None:
            limit = cores if self.device.type == "cpu" else by_cards
            workers = max(1, min(cores // (machine.threads or 1), limit))
        fair = max(1, cores // max(1, workers))
        threads = machine.threads or (fair if self.device.type == "cpu" or share >= 1 else 1)
        if threads > fair:
            _log.warning("Only %d of %d threads fit on the allowed cores", fair, threads)
        # The workers spread evenly over the cards.
        cards = 1 / math.ceil(max(1, workers) / len(self._cards)) if self._cards else 0
        self.workers, self.seat = (
            workers,
            Seat(min(threads, fair), cards and share if share > 1 else cards),
        )

    @property
    def data_path(self) -> str | None:
        data = self.machine.data
        return str(Path(data).expanduser().resolve()) if isinstance(data, str) else None

    def complete(self, task: T) -> T:
        return task.completed(task.load(self.machine.data, self._loaded), lambda: self._precision)

    @cached_property
    def _precision(self) -> str:
        """One for the whole recipe: bf16 only if every node is fast at it."""
        if not self.machine.address:
            return hardware.fast_precision(self.device)
        found = cluster.ask_all(self.seat, hardware.fast_precision, self.device)
        return "fp32" if "fp32" in found else "bf16"

    def seconds_per_training(self, task: Task) -> float | None:
        """From a few steps, in this process or on the cluster."""
        if not (data := task.load(self.machine.data, self._loaded)):
            return None
        arguments = data, str(self.device), self.seat.threads
        if self.machine.address:
            return cluster.ask_one(self.seat, task.estimate, *arguments)
        return task.estimate(*arguments)

    def pool(self) -> Pool:
        """Call after `complete`, for the workers get the data that it loaded."""
        datasets = {data.hash: data.arrays for data in self._loaded.values()}
        # A Ray worker sees no card but its own.
        device = str(self.device) if self.workers == 0 else self.device.type
        evaluators = {
            evaluator_key(task.recipe()): task.evaluator(device, self.seat.threads)
            for task in self._tasks
        }
        timeout = max((task.timeout or math.inf for task in self._tasks), default=math.inf)
        equipment = Equipment(
            _ByTask(evaluators), datasets, self.machine.checkpoint_seconds, timeout
        )
        if self.workers == 0:
            return InlinePool(equipment)
        torch.set_num_threads(1)  # the cores are the workers'
        if self.machine.address:
            return RayPool(equipment, self.seat, self.workers)
        start = ray_session(None, (self.workers or 1) * self.seat.threads, self._cards)
        return RayPool(equipment, self.seat, self.workers, start)


@dataclass(frozen=True)
class _ByTask:
    evaluators: dict[tuple, Evaluator]

    def evaluate(self, trial: Trial, context: Context) -> Outcome:
        if trial.recipe.task == repeated.KIND:
            return repeated.evaluate(self, trial, context)
        return self.evaluators[evaluator_key(trial.recipe)].evaluate(trial, context)


def with_data(machine: Machine, stored: str | None) -> Machine:
    """A resumed run looks first where it found its data before. The hash is checked anyway."""
    if machine.data or not (stored and Path(stored).exists()):
        return machine
    return replace(machine, data=stored)
