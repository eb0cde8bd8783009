"""An expression as a module for any model."""

import torch
from torch import Tensor, nn

from actsearch.errors import InputError
from actsearch.layers import fused
from actsearch.layers.plain import plain_function
from actsearch.layers.pointwise import is_ordinary, pointwise
from actsearch.space.expression import Expression
from actsearch.space.parser import parse

SHARING = ("channel", "layer", "network")  # what has one value of each parameter
SMALL = 8192  # values; below this, a kernel saves nothing over torch's own autograd


class Activation(nn.Module):
    """Applies `formula` to each value, with every trainable parameter held once per channel.

    Parameters keep the formula's names (`layer.beta`). With one channel, all values share them.
    `inplace` is accepted for the sake of model builders that pass it; the input never changes.
    """

    def __init__(
        self, formula: str | Expression, channels: int = 1, axis: int = 1, inplace: bool = False
    ) -> None:
        super().__init__()
        if channels < 1:
            raise InputError(f"channels must be at least 1, not {channels}")
        self.expression = parse(formula) if isinstance(formula, str) else formula
        self.channels, self.axis = channels, axis
        self._names, self._function = self.expression.parameters, plain_function(self.expression)
        self._autograd = self._function.autograd_agrees
        for name, start in zip(self._names, self.expression.starts, strict=True):
            self.register_parameter(name, nn.Parameter(torch.full((channels,), start)))

    def forward(self, x: Tensor, kernels: bool = True) -> Tensor:
        parameters = self._shaped(x)
        if not kernels:
            return self._function(x, *parameters)
        worth = not torch.compiler.is_compiling() and (x.numel() >= SMALL or not self._autograd)
        if worth and is_ordinary(x):
            if fused.supports(x) and all(p.device == x.device for p in parameters):
                return pointwise(self._function, x, parameters, self.axis)
        elif self._autograd:  # the quickest on few values, and what compilers read best
            return self._function.value(x, *parameters)
        return self._function(x, *parameters)

    def _shaped(self, x: Tensor) -> list[Tensor]:
        """The parameters, so that they broadcast against `x`."""
        if not x.is_floating_point():
            raise InputError(f"an activation needs floating-point values, not {x.dtype}")
        parameters, axis, rank = [getattr(self, name) for name in self._names], self.axis, x.dim()
        if not parameters or self.channels == 1:
            return parameters if rank else [parameter[0] for parameter in parameters]
        if not -rank <= axis < rank or x.shape[axis] != self.channels:
            raise InputError(
                f"expected {self.channels} channels on axis {axis}, "
                f"but the input has shape {tuple(x.shape)}"
            )
        after = rank - 1 - axis % rank
        return [p.view(-1, *[1] * after) for p in parameters] if after else parameters

    def extra_repr(self) -> str:
        return f"{self.expression.text!r}, channels={self.channels}, axis={self.axis}"


def activations(model: nn.Module) -> list[Activation]:
    return [layer for layer in model.modules() if isinstance(layer, Activation)]


def param_groups(model: nn.Module, weight_decay: float) -> list[dict]:
    """For a torch optimiser: all parameters, with no weight decay on those of activations."""
    spared = dict.fromkeys(p for layer in activations(model) for p in layer.parameters())
    return [
        {
            "params": [p for p in model.parameters() if p not in spared],
            "weight_decay": weight_decay,
        },
        {"params": list(spared), "weight_decay": 0.0},
    ]


def learned_parameters(layers: list[Activation]) -> dict[str, list[float]]:
    """For each parameter of the layers' function, its median in each."""
    return {
        name: [round(getattr(layer, name).nan_to_num().median().item(), 4) for layer in layers]
        for name in (layers[0].expression.parameters if layers else ())
    }
