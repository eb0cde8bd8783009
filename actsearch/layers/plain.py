"""An expression in ordinary torch operations: the reference, which runs on every device."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from actsearch.space.expression import Expression
from actsearch.space.lowering import slope_program, value_program
from actsearch.space.primitives import SHARED_NAMES
from actsearch.space.program import Program

_TORCH: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in SHARED_NAMES},
    **{name: getattr(torch, name) for name in ("add", "sub", "mul", "div", "neg")},
    **{name: getattr(torch, name) for name in ("lt", "gt", "eq", "erf", "sigmoid")},
    "max": torch.maximum,
    "min": torch.minimum,
    "softplus": lambda a: torch.nn.functional.softplus(a, threshold=40),
}


class PlainFunction:
    """Computes in at least float32, and saves only its inputs for the backward pass."""

    def __init__(self, expression: Expression) -> None:
        self.names = ("x", *expression.parameters)
        self.value = value_program(expression)
        self.slopes = slope_program(expression)

    def __call__(self, x: Tensor, *parameters: Tensor) -> Tensor:
        """`parameters` must broadcast against `x`."""
        return _Plain.apply(self, x, *parameters)

    def run(self, program: Program, tensors: Sequence[Tensor]) -> dict[str, Tensor]:
        dtype = torch.promote_types(tensors[0].dtype, torch.float32)
        inputs = {name: t.to(dtype) for name, t in zip(self.names, tensors, strict=True)}
        return program.run(inputs, _TORCH, lambda value: inputs["x"].new_full((), value))


class _Plain(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: PlainFunction, x: Tensor, *parameters: Tensor) -> Tensor:
        ctx.function = function
        ctx.save_for_backward(x, *parameters)
        y = function.run(function.value, (x, *parameters))["y"]
        if y.shape != x.shape or len(function.value.steps) == 1:  # a constant, or x itself
            return torch.empty_like(x).copy_(y)
        return y.to(x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        function, tensors = ctx.function, ctx.saved_tensors
        slopes = function.run(function.slopes, tensors)
        dy = dy.to(slopes["x"].dtype)
        return None, *[
            (dy * slopes[name]).sum_to_size(tensor.shape).to(tensor.dtype)
            for name, tensor in zip(function.names, tensors, strict=True)
        ]
