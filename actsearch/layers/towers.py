"""Learn an activation's parameters from the disagreement between copies of a model."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.errors import InputError, unknown
from actsearch.layers.activation import activations, learned_parameters
from actsearch.space.expression import Expression
from actsearch.space.joins import fixed, widths
from actsearch.space.lowering import evaluate
from actsearch.space.node import walk

LOSSES = ("l2", "cross-entropy")
WIDTHS = 0.05, 4.0
LEEWAY = 0.5  # around its start, for a parameter that is no width
Values = Mapping[str, Sequence[float]]  # for each parameter, its value in each layer


class Towers:
    """Two or more models of one architecture, which from here on share their activations'
    parameters. Optimise `weights()` and `activation_parameters()` apart.
    """

    def __init__(self, models: Sequence[nn.Module], loss: str = "l2") -> None:
        if loss not in LOSSES:
            raise unknown("disagreement loss", loss, LOSSES)
        layers = [activations(model) for model in models]
        if len(set(models)) < 2 or len({repr(own) for own in layers}) > 1:
            raise InputError("towers are two or more models with the same activations")
        self._models, self._loss, self._layers = models, loss, layers[0]
        self._bounds: dict[nn.Parameter, tuple[float, float]] = {}
        for first, *others in zip(*layers, strict=True):
            limits = bounds(first.expression)
            for name, parameter in first.named_parameters():
                for other in others:
                    setattr(other, name, parameter)
                if parameter.requires_grad_(name in limits).requires_grad:
                    self._bounds[parameter] = limits[name]
        if not self._bounds:
            raise InputError("the towers' function needs a parameter, as smelu(x, beta) has")

    def weights(self) -> list[nn.Parameter]:
        every = dict.fromkeys(p for model in self._models for p in model.parameters())
        return [p for p in every if p.requires_grad and p not in self._bounds]

    def activation_parameters(self) -> list[nn.Parameter]:
        return list(self._bounds)

    def backward(self, task_loss: Tensor, logits: Sequence[Tensor]) -> Tensor:
        """Add the task's gradient to the weights alone, and the disagreement's to the activations'
        parameters alone. `logits` are the towers' for one batch. Returns their disagreement.
        """
        apart = disagreement(logits, self._loss)
        apart.backward(inputs=self.activation_parameters(), retain_graph=True)
        task_loss.backward(inputs=self.weights())
        return apart.detach()

    @torch.no_grad()
    def clamp(self) -> None:
        """Call after each optimiser step: unbounded, disagreement would flatten the function."""
        for parameter, (low, high) in self._bounds.items():
            parameter.clamp_(low, high)

    def formulas(self) -> list[str]:
        """For each layer, the function with its learned values; of several channels, the median."""
        own = ((layer, learned_parameters([layer])) for layer in self._layers)
        return [fixed(f.expression, {k: v for k, [v] in values.items()}).text for f, values in own]

    def freeze(self, model: nn.Module) -> nn.Module:
        """For the second pass: give a new model the function of `formulas`, never to change."""
        if repr(layers := activations(model)) != repr(self._layers):
            raise InputError("the model's activations are not those of the towers")
        for layer, source in zip(layers, self._layers, strict=True):
            freeze(layer, learned_parameters([source]))
        return model


def freeze(model: nn.Module, values: Values) -> None:
    for name, by_layer in values.items():
        for layer, value in zip(activations(model), by_layer, strict=True):
            getattr(layer, name).requires_grad_(False).fill_(value)


def bounds(expression: Expression) -> dict[str, tuple[float, float]]:
    """Of the parameters that towers may move: those that leave the slope far right as it is."""
    in_widths = {node.name for width in widths(expression) for node in walk(width)}
    far, starts, limits = np.array(1e3), np.array(expression.starts), {}
    for i, (name, start) in enumerate(zip(expression.parameters, expression.starts, strict=True)):
        moved = starts + LEEWAY * (np.arange(len(starts)) == i)
        before, after = (evaluate(expression, far, list(p), slope=True) for p in (starts, moved))
        if np.isclose(before, after):
            low, high = WIDTHS if name in in_widths else (start - LEEWAY, start + LEEWAY)
            limits[name] = min(low, start), max(high, start)
    return limits


def disagreement(logits: Sequence[Tensor], loss: str) -> Tensor:
    """Classes are on the last axis. One logit for each example is a binary task's log-odds."""
    if len(logits) < 2 or len({z.shape for z in logits}) > 1:
        raise InputError("give each tower's logits for the same batch")
    z = torch.stack([*logits]).float()
    z = z[..., None] if z.dim() == 2 else z
    z = F.pad(z, (1, 0)) if z.shape[-1] == 1 else z
    if loss == "l2":
        return (z - z.mean(-1, keepdim=True)).var(0).mean()
    pairs = [(a.log_softmax(-1), b.detach().softmax(-1)) for a, b in permutations(z, 2)]
    return torch.stack([-(own * label).sum(-1).mean() for own, label in pairs]).mean()
