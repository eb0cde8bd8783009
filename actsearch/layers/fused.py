"""BatchNorm, the residual add and the activation as one autograd function over four passes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from actsearch.layers import passes
from actsearch.layers.cpu.kernel import Kernel
from actsearch.layers.elementary import EXPANSIONS
from actsearch.layers.passes import Form
from actsearch.space.expression import Expression


def supports(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16) and x.numel() > 0


class _Launcher:
    """Runs one pass on named operands, and adds the outputs that they lack."""

    def __init__(self, define: Callable, dtype: torch.dtype, *args: object) -> None:
        work = passes.trace(define, args, EXPANSIONS)
        self.kernel = Kernel(work, dtype)
        self._outputs = [(name, passes.role(name) == "stream") for name in work.outputs]

    def __call__(self, operands: dict[str, Tensor]) -> None:
        x = operands["x"]
        channels = x.shape[1]
        for name, is_stream in self._outputs:
            if name not in operands:
                operands[name] = (
                    torch.empty_like(x) if is_stream else x.new_empty(channels, dtype=torch.float32)
                )
        self.kernel(x.numel(), channels, operands)


# Room for a few candidates' kernels. Older ones are freed, so a long search does not grow.
launcher = lru_cache(maxsize=48)(_Launcher)


def dense(tensor: Tensor) -> Tensor:
    """The tensor as kernels read it: without gaps, and with axis 1 innermost."""
    if tensor.dim() == 4:
        return tensor.contiguous(memory_format=torch.channels_last)
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def fused_site(
    expression: Expression,
    form: Form,
    x: Tensor,
    skip: Tensor | None,
    state: Mapping[str, Tensor],
) -> tuple[Tensor, Tensor | None]:
    """The activation, and with a skip the next block's skip.

    `state` holds the float32 parameters and running statistics, under the names in `passes`.
    """
    if skip is not None and (skip.shape, skip.dtype) != (x.shape, x.dtype):
        raise ValueError(f"cannot add {skip.dtype}{list(skip.shape)} to {x.dtype}{list(x.shape)}")
    if any(t.shape != x.shape[1:2] or t.dtype != torch.float32 for t in state.values()):
        raise ValueError(f"the site needs float32 parameters for {x.shape[1]} channels")
    return _Fused.apply(expression, form, tuple(state), x, skip, *state.values())


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        expression: Expression,
        form: Form,
        names: tuple[str, ...],
        x: Tensor,
        skip: Tensor | None,
        *state: Tensor,
    ) -> tuple[Tensor, Tensor | None]:
        operands = dict(zip(names, state, strict=True))
        operands["x"] = operands["first_x"] = dense(x)
        if skip is not None:
            operands["skip"] = operands["first_skip"] = dense(skip)
        if form.norm == "batch":
            launcher(passes.moments, x.dtype, form)(operands)
            operands["x"] = operands.get("total", operands["x"])
        launcher(passes.activate, x.dtype, form, expression)(operands)

        ctx.site = expression, form, names
        needed = ("x", "mean", "precision", *names) + ("skip",) * (form.skip == "after")
        ctx.saved_names = [name for name in needed if name in operands]
        ctx.save_for_backward(*[operands[name] for name in ctx.saved_names])
        y = operands["y"]
        # As two outputs, y's two gradients arrive apart, and the kernel adds them for free.
        return y, y.detach() if form.skip == "after" else operands.get("total")

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor, dskip: Tensor | None) -> tuple[Tensor | None, ...]:
        expression, form, names = ctx.site
        operands = dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True), dy=dense(dy))
        if dskip is not None:
            operands["dy2" if form.skip == "after" else "dtotal"] = dense(dskip)
        launcher(passes.differentiate, dy.dtype, form, expression)(operands)
        if form.norm == "none" or form.skip != "after":
            operands["dx"] = operands["dz"]  # nothing else needs dz
        if form.norm == "batch":
            launcher(passes.unnormalize, dy.dtype, form)(operands)
        dskip = {"none": None, "before": operands["dx"], "after": operands["dz"]}[form.skip]
        return None, None, None, operands["dx"], dskip, *[operands.get(f"sum_{n}") for n in names]
