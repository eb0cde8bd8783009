"""An expression in ordinary torch operations: the reference, which runs on every device."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from actsearch.layers.source import compiled, slope_source, value_source
from actsearch.space import probes
from actsearch.space.expression import Expression

_X = np.append(probes.both_signs(np.geomspace(1e-6, 1e4, 81)), [0, -1, 1])


class PlainFunction:
    """Computes in at least float32, and saves only its inputs for the backward pass."""

    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.formula = compiled(value_source(expression))
        self.slopes = compiled(slope_source(expression))

    def __reduce__(self) -> tuple:
        return plain_function, (self.expression,)

    def __call__(self, x: Tensor, *parameters: Tensor) -> Tensor:
        """`parameters` must broadcast against `x`."""
        # Without gradients, torch.compile would call the function's forward with a context.
        if not (torch.is_grad_enabled() and any(t.requires_grad for t in (x, *parameters))):
            return self.value(x, *parameters)
        return _Plain.apply(self, x, *parameters)

    def value(self, x: Tensor, *parameters: Tensor) -> Tensor:
        """With gradients, if any, from torch's autograd."""
        if x.element_size() >= 4:
            y = self.formula(x, *parameters)
        else:
            y = self.formula(*_widened((x, *parameters)))
        return y if y.dtype == x.dtype else y.to(x.dtype)

    def gradients(self, dy: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
        """By x and by each parameter. They can be differentiated again."""
        dy, *inputs = _widened((dy, *tensors))
        return [
            (dy * slope).sum_to_size(tensor.shape).to(tensor.dtype)
            for slope, tensor in zip(self.slopes(*inputs), tensors, strict=True)
        ]

    @cached_property
    def autograd_agrees(self) -> bool:
        """Whether autograd's gradients of `value` are ours. At 0 or after an overflow, they can be
        NaN where the function is finite: sqrt(abs(x)) and min(x, exp(x)) are examples.
        """
        rows = probes.settings(self.expression.starts)[:3]
        with torch.inference_mode(False), torch.enable_grad(), torch.device("cpu"):
            grid = np.broadcast_arrays(_X, *rows.T[:, :, None], np.zeros((3, 1)))[:-1]
            inputs = [torch.tensor(a, dtype=torch.float32, requires_grad=True) for a in grid]
            y = self.value(*inputs)
            if not y.requires_grad:
                return False
            theirs = torch.autograd.grad(y.sum(), inputs, materialize_grads=True)
            ours = self.gradients(torch.ones_like(y), [tensor.detach() for tensor in inputs])
        # Only differences in kind: rounding differs without bound in, say, sin(exp(x)).
        return not any(
            (y.isfinite() & a.isfinite() & ~b.isfinite()).any()
            or ((a - b).abs() > 1e-4 * (1 + a.abs()))[inputs[0].abs() <= 1].float().mean() > 0.1
            for a, b in zip(ours, theirs, strict=True)
        )


@lru_cache(maxsize=64)
def plain_function(expression: Expression) -> PlainFunction:
    return PlainFunction(expression)


def _widened(tensors: Sequence[Tensor]) -> list[Tensor]:
    return [tensor.to(torch.promote_types(tensor.dtype, torch.float32)) for tensor in tensors]


class _Plain(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(function: PlainFunction, *tensors: Tensor) -> Tensor:
        return function.value(*tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple, output: Tensor) -> None:
        ctx.function = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.function.gradients(dy, ctx.saved_tensors)
