"""BatchNorm, the residual add and the activation as one autograd function over four passes."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from actsearch.layers import passes
from actsearch.layers.cpu.kernel import Kernel
from actsearch.layers.cpu.planes import PlanarKernel
from actsearch.layers.elementary import expansions
from actsearch.layers.passes import Form
from actsearch.space.expression import Expression


def supports(x: Tensor) -> bool:
    # Triton indexes with 32 bits.
    fits = x.dtype in (torch.float32, torch.bfloat16) and 0 < x.numel() < 2**30
    return fits and backend(x.device) is not None


@cache
def backend(device: torch.device) -> str | None:
    """Which kind of kernels the device runs, if any."""
    if device.type == "cuda" and find_spec("triton"):  # CUDA builds of torch bring it
        return "triton" if torch.cuda.get_device_capability(device) >= (8, 0) else None
    return "llvm" if device.type == "cpu" else None


class _Launcher:
    """Runs one pass on named operands, and adds the outputs that they lack."""

    def __init__(
        self, define: Callable, kind: str, dtype: torch.dtype, form: Form, *args: object
    ) -> None:
        self.kernel: Callable[..., None]
        rules, args = expansions(form.coarse), (form, *args)
        if kind == "triton":
            from actsearch.layers.gpu import kernel as gpu

            rules = {op: rule for op, rule in rules.items() if op not in gpu.NATIVE}
            self.kernel = gpu.Kernel(work := passes.trace(define, args, rules))
        else:
            generate = PlanarKernel if kind == "planar" else Kernel
            self.kernel = generate(work := passes.trace(define, args, rules), dtype)
        self._outputs = [(name, passes.role(name) == "stream") for name in work.outputs]

    def __call__(self, operands: dict[str, Tensor], channels: int, *plane: int) -> None:
        x = operands["x"]
        for name, is_stream in self._outputs:
            if name not in operands:
                operands[name] = (
                    torch.empty_like(x) if is_stream else x.new_empty(channels, dtype=torch.float32)
                )
        self.kernel(x.numel(), channels, *plane, operands)


# Room for a few candidates' kernels. Older ones are freed, so a long search does not grow.
launcher = lru_cache(maxsize=48)(_Launcher)


def _run(define: Callable, operands: dict[str, Tensor], *args: object) -> None:
    x = operands["x"]
    launcher(define, backend(x.device), x.dtype, *args)(operands, x.shape[1])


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
            _run(passes.moments, operands, form)
            operands["x"] = operands.get("total", operands["x"])
        _run(passes.activate, operands, form, expression)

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
        _run(passes.differentiate, operands, form, expression)
        if form.norm == "none" or form.skip != "after":
            operands["dx"] = operands["dz"]  # nothing else needs dz
        if form.norm == "batch":
            _run(passes.unnormalize, operands, form)
        dskip = {"none": None, "before": operands["dx"], "after": operands["dz"]}[form.skip]
        return None, None, None, operands["dx"], dskip, *[operands.get(f"sum_{n}") for n in names]
