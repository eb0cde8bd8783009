"""3×3 convolutions with few channels on generated CPU code, and all others on torch's."""

from functools import lru_cache
from typing import Any, Literal

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from actsearch.layers.cpu.convolve import Convolve
from actsearch.layers.cpu.correlate import Correlate
from actsearch.layers.cpu.geometry import Geometry
from actsearch.layers.cpu.jit import Code, usable_threads
from actsearch.layers.cpu.target import host
from actsearch.layers.fused import dense

_MAX_CHANNELS = 256  # with more, oneDNN is at the hardware's peak too
_MAX_SIDE = 32  # the code grows with the image's width


def convolve(x: Tensor, weight: Tensor, stride: int) -> Tensor:
    """`conv2d` without bias, padded by half the kernel."""
    outputs, inputs, kernel, _ = weight.shape
    target, side = host(), x.shape[3]
    native = x.dtype == torch.float32 or (
        x.dtype == torch.bfloat16 and target.bf16 and not target.tiles
    )
    shaped = x.shape[1:] == (inputs, side, side) and weight.shape[2:] == (3, 3)
    small = side <= _MAX_SIDE and max(inputs, outputs) <= _MAX_CHANNELS
    if x.is_cpu and native and shaped and small and weight.dtype == x.dtype:
        geometry = Geometry(side, inputs, outputs, kernel, stride, 4 // x.itemsize)
        if outputs % target.lanes == 0 == inputs % target.lanes:
            return _Convolution.apply(dense(x), dense(weight), geometry)
    return torch.conv2d(x, weight, None, stride, kernel // 2)


@lru_cache(maxsize=256)
def _compiled(
    g: Geometry, result: Literal["y", "dx", "dweight"]
) -> tuple[Convolve | Correlate, Code]:
    job = Correlate(g, host()) if result == "dweight" else Convolve(g, host(), result == "dx")
    return job, Code(job, host())


def _run(
    g: Geometry, kind: Literal["y", "dx", "dweight"], a: Tensor, b: Tensor, out: Tensor
) -> Tensor:
    job, code = _compiled(g, kind)
    images = a.shape[0]
    threads = usable_threads(images // 2)
    code(threads, threads, job.scratch(threads), images, a.data_ptr(), b.data_ptr(), out.data_ptr())
    return out


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, g: Geometry) -> Tensor:
        ctx.geometry = g
        ctx.save_for_backward(x, weight)
        shape = x.shape[0], g.outputs, g.output_side, g.output_side
        y = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)
        return _run(g, "y", x, weight, y)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, Tensor, None]:
        (x, weight), g, dy = ctx.saved_tensors, ctx.geometry, dense(dy)
        dweight = _run(g, "dweight", x, dy, torch.empty_like(weight))
        dx = _run(g, "dx", dy, weight, torch.empty_like(x)) if ctx.needs_input_grad[0] else None
        return dx, dweight, None
