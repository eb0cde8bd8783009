"""The base of the optional domains, whose models are ordinary torch with an ordinary optimiser."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from actsearch.errors import ActsearchError, InputError
from actsearch.evaluation import hardware
from actsearch.evaluation.builtin import BuiltIn
from actsearch.evaluation.task import Data
from actsearch.evaluation.trainer import time_step, train
from actsearch.records import Context, Diverged, Evaluator, Outcome, Scored, Seeds, Trial
from actsearch.space.expression import Expression
from actsearch.space.parser import parse

Arrays = Mapping[str, Any]


class Accumulating(ABC):
    """A trainee whose step adds up the gradients of several small batches."""

    def __init__(
        self, settings: BuiltIn, model: nn.Module, optimizer: Any, device: torch.device
    ) -> None:
        self.settings, self.model, self.optimizer, self.device = settings, model, optimizer, device

    @abstractmethod
    def picks(self, first_step: int) -> Iterator[Sequence[tuple[Any, int]]]:
        """For each step, its small batches, each with the number of terms in its loss."""

    @abstractmethod
    def loss(self, batch: Any) -> Tensor: ...

    @abstractmethod
    def outcome(self) -> Scored | Diverged: ...

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self.settings.precision == "bf16")

    def step(self, picks: Sequence[tuple[Any, int]], rate: Tensor) -> Tensor:
        total, losses = sum(count for _, count in picks), []
        for batch, count in picks:
            with self.autocast():
                loss = self.loss(batch) * (count / total)
            loss.backward()
            losses.append(loss.detach())
        for group in self.optimizer.param_groups:
            group["lr"] = rate.item()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return torch.stack(losses).sum()

    def state(self) -> list:
        random = torch.cuda if self.device.type == "cuda" else torch  # of dropout
        return [self.model.state_dict(), self.optimizer.state_dict(), random.get_rng_state()]

    def restore(self, state: list) -> None:
        self.model.load_state_dict(state[0])
        self.optimizer.load_state_dict(state[1])
        (torch.cuda if self.device.type == "cuda" else torch).set_rng_state(state[2])


@dataclass(frozen=True, eq=False, kw_only=True)
class Domain(BuiltIn):
    """Its `kind` is also the name of its extra."""

    needs: ClassVar[tuple[str, ...]]

    @abstractmethod
    def trainee(
        self, expression: Expression, seeds: Seeds, arrays: Arrays, device: torch.device
    ) -> Accumulating: ...

    def check(self) -> None:
        if missing := [name for name in self.needs if not find_spec(name)]:
            raise InputError(f"this recipe needs {missing[0]}: pip install '.[{self.kind}]'")

    def evaluator(self, device: str, threads: int) -> Evaluator:
        return _Evaluator(type(self), torch.device(device), threads)

    def estimate(self, data: Data, device: str, threads: int) -> float:
        place = torch.device(device)
        swish = partial(self.trainee, parse("swish"), Seeds(0, 0), data.arrays, place)
        return time_step(swish, place, threads) * self.steps


@dataclass(frozen=True)
class _Evaluator:
    kind: type[Domain]
    device: torch.device
    threads: int

    def evaluate(self, trial: Trial, context: Context) -> Outcome:
        task, started = self.kind.of_trial(trial), time.perf_counter()
        if task.predicting:
            raise ActsearchError(f"{task.kind} recipes keep no predictions to compare")
        with hardware.tuned(self.device, self.threads):
            torch.manual_seed(trial.seeds.weights)
            arrays = context.fetch(task.data_hash)
            trainee = task.trainee(parse(trial.formula), trial.seeds, arrays, self.device)
            return train(trainee, context, started)
