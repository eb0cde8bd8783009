"""The first pass of tower training, which learns a function's parameters and nothing else."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from actsearch.evaluation.child import Child
from actsearch.evaluation.data.batches import Batches
from actsearch.evaluation.settings import Settings
from actsearch.layers.activation import activations, learned_parameters
from actsearch.layers.towers import Towers
from actsearch.records import Scored, Seeds


class TowerPass:
    """Each tower trains on batches of its own. They are compared on one more stream of batches."""

    def __init__(self, build: Callable[[Seeds], Child], seeds: Seeds, settings: Settings) -> None:
        """`build` gives a child whose optimiser leaves the function alone."""
        vary = "data" if settings.tower_start == "same" else "both"
        own = (seeds.data ^ (tower + 1) << 20 for tower in range(settings.towers))
        self.children = [build(seeds.varied(vary, seed)) for seed in own]
        first = self.children[0]
        self.settings, self.device = settings, first.device
        self._common = Batches(first.images, settings, seeds.data, first.dtype)
        self._towers = Towers([child.model for child in self.children], self.settings.tower_loss)
        self._shared = self._towers.activation_parameters()
        self._adam = torch.optim.Adam(self._shared)  # the disagreement has no natural scale
        for parameter in self._shared:
            parameter.grad = torch.zeros_like(parameter)
        self._adam.step()  # creates the state that a checkpoint is copied into

    def picks(self, first_step: int) -> Iterator[Any]:
        streams = self._common, *(child.batches for child in self.children)
        return zip(*(stream.picks(first_step) for stream in streams), strict=True)

    def step(self, picks: Any, rate: Tensor) -> Tensor:
        x, _ = self._common.batch(picks[0])
        losses = [child.loss(own) for child, own in zip(self.children, picks[1:], strict=True)]
        task_loss = torch.stack(losses).sum()
        apart = self._towers.backward(task_loss, [child.model(x) for child in self.children])
        for child in self.children:
            gradients: list = [parameter.grad for parameter in child.optimizer.parameters]
            child.optimizer.step(gradients, rate)
        share = rate.item() / self.settings.learning_rate
        self._adam.param_groups[0]["lr"] = share * self.settings.tower_rate
        self._adam.step()
        self._towers.clamp()
        for child in self.children:
            child.model.zero_grad()
        return task_loss.detach() / len(losses) + 0 * apart  # NaN in either is a divergence

    def outcome(self) -> Scored:
        learned = learned_parameters(activations(self.children[0].model))
        formulas = self._towers.formulas()
        formulas = formulas if len(set(formulas)) > 1 else formulas[:1]
        return Scored(0, {}, (), {"parameters": learned, "formulas": formulas})

    def state(self) -> list[Tensor]:
        return [*self._own(), *(tensor for child in self.children for tensor in child.state())]

    def restore(self, tensors: list[Tensor]) -> None:
        saved = iter(tensors)
        for mine in self._own():
            mine.copy_(next(saved))
        for child in self.children:
            child.restore(list(islice(saved, len(child.state()))))

    def _own(self) -> list[Tensor]:
        return [t for p in self._shared for t in (p.detach(), *self._adam.state[p].values())]
