"""The activation alone on generated kernels, for a tensor of any layout."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

from actsearch.layers import fused, passes
from actsearch.layers.passes import Form
from actsearch.layers.plain import PlainFunction

_FORM = Form("none", "none")
_SMALLEST_PLANE = 16  # below this, a plane has no whole vector
_MAX_TILED = 2**21  # parameters, once repeated along a plane; a card's grid has no room for more


def pointwise(
    function: PlainFunction, x: Tensor, parameters: Sequence[Tensor], axis: int
) -> Tensor:
    """`parameters` broadcast against `x`, and differ along `axis` at most."""
    if not _is_dense(x):
        x = x.clone()  # without gaps, and in the same order of axes
    channels = parameters[0].numel() if parameters else 1
    plane = x.stride(axis) if channels > 1 else 1
    tiled = not x.is_cpu or plane < _SMALLEST_PLANE
    if (tiled and channels * plane > _MAX_TILED) or not _trusted(function, x.dtype, x.device):
        return function(x, *parameters)
    return _Pointwise.apply(function, plane, x, *parameters)


def _is_dense(x: Tensor) -> bool:
    return x.is_contiguous() or x.permute(x.dim_order()).is_contiguous()


@lru_cache(maxsize=256)
def _trusted(function: PlainFunction, dtype: torch.dtype, device: torch.device) -> bool:
    """Whether the kernels agree with the plain path. A wild function fails by its rounding."""
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.linspace(-3.1, 2.9, 1024, device=device).to(dtype).requires_grad_()
        starts = [x.new_full((1,), s, dtype=torch.float32) for s in function.expression.starts]
        ours, plain = _Pointwise.apply(function, 1, x, *starts), function(x, *starts)
        pairs = [(ours, plain), [torch.autograd.grad(y.sum(), x)[0] for y in (ours, plain)]]
    agree = all(a.isclose(b, 2e-2, 1e-3, equal_nan=True).float().mean() > 0.8 for a, b in pairs)
    if not agree:
        warnings.warn(
            f"{function.expression} runs in plain torch: its kernels differ", stacklevel=2
        )
    return agree


class _Pointwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: PlainFunction, plane: int, *tensors: Tensor) -> Tensor:
        ctx.function, ctx.plane = function, plane
        ctx.save_for_backward(*tensors)
        return _run(passes.activate, function, plane, tensors, {})["y"]

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        function, (x, *parameters) = ctx.function, (tensors := ctx.saved_tensors)
        if torch.is_grad_enabled() or not is_ordinary(dy):  # as for a second derivative
            return None, None, *function.gradients(dy, tensors)
        if dy.stride() != x.stride():
            dy = torch.empty_like(x).copy_(dy)
        results = _run(passes.differentiate, function, ctx.plane, tensors, {"dy": dy})
        sums = [
            results[f"sum_{name}"].view(p.numel(), -1).sum(1).view_as(p)
            for name, p in zip(function.expression.parameters, parameters, strict=True)
        ]
        return None, None, results["dz"], *sums


def is_ordinary(tensor: Tensor) -> bool:
    """Whether it has memory of its own, and nothing such as vmap or a tracer is watching."""
    return (
        type(tensor) is Tensor
        and torch._C._has_storage(tensor)
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
        and not torch.jit.is_tracing()
        and torch.autograd.forward_ad._current_level < 0
    )


def _run(
    define: Any, function: PlainFunction, plane: int, tensors: Sequence[Tensor], operands: dict
) -> dict[str, Tensor]:
    x, *parameters = tensors
    planar = x.is_cpu and plane >= _SMALLEST_PLANE and fused.backend(x.device) == "llvm"
    channels, repeats = parameters[0].numel() if parameters else 1, 1 if planar else plane
    operands["x"] = x
    for name, parameter in zip(function.expression.parameters, parameters, strict=True):
        operands[name] = parameter.float().view(-1, 1).expand(-1, repeats).contiguous()
    kind = "planar" if planar else fused.backend(x.device)
    launch = fused.launcher(define, kind, x.dtype, _FORM, function.expression)
    launch(operands, channels * repeats, *[plane] * planar)
    return operands
