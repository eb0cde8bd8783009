"""An expression as a module for any model."""

import torch
from torch import Tensor, nn

from actsearch.errors import InputError
from actsearch.layers.plain import PlainFunction
from actsearch.space.expression import Expression
from actsearch.space.parser import parse


class Activation(nn.Module):
    """Applies `formula` to each value, with every trainable parameter held once per channel.

    Parameters keep the formula's names (`layer.beta`). With one channel, all values share them.
    """

    def __init__(self, formula: str | Expression, channels: int = 1, axis: int = 1) -> None:
        super().__init__()
        if channels < 1:
            raise InputError(f"channels must be at least 1, not {channels}")
        self.expression = parse(formula) if isinstance(formula, str) else formula
        self.channels, self.axis = channels, axis
        self._function = PlainFunction(self.expression)
        for name, start in zip(self.expression.parameters, self.expression.starts, strict=True):
            self.register_parameter(name, nn.Parameter(torch.full((channels,), start)))

    def parameter_values(self) -> list[Tensor]:
        return [getattr(self, name) for name in self.expression.parameters]

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_floating_point():
            raise InputError(f"an activation needs floating-point values, not {x.dtype}")
        parameters, shape = self.parameter_values(), [1] * x.dim()
        if parameters and self.channels > 1:
            if not -x.dim() <= self.axis < x.dim() or x.shape[self.axis] != self.channels:
                raise InputError(
                    f"expected {self.channels} channels on axis {self.axis}, "
                    f"but the input has shape {tuple(x.shape)}"
                )
            shape[self.axis] = self.channels
        return self._function(x, *[parameter.view(shape) for parameter in parameters])

    def extra_repr(self) -> str:
        return f"{self.expression.text!r}, channels={self.channels}"
