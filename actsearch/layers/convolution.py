"""3×3 convolutions with few channels on generated CPU code, and all others on torch's."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.grad import conv2d_input, conv2d_weight

from actsearch.errors import KernelMismatch
from actsearch.layers.cpu import winograd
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


class _Kernels:
    """The three products of one geometry, checked against torch's when they are compiled."""

    def __init__(self, g: Geometry) -> None:
        self._g, target = g, host()
        fewer = winograd.applies(g)
        sliding = winograd.WinogradConvolve if fewer else Convolve
        summing = winograd.WinogradCorrelate if fewer else Correlate
        jobs: Any = sliding(g, target, False), sliding(g, target, True), summing(g, target)
        self._codes = [(job, Code(job, target)) for job in jobs]
        self._check()

    def forward(self, x: Tensor, weight: Tensor) -> Tensor:
        shape = x.shape[0], self._g.outputs, self._g.output_side, self._g.output_side
        y = torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=torch.channels_last)
        return self._run(0, x, weight, y)

    def input_gradient(self, x: Tensor, weight: Tensor, dy: Tensor) -> Tensor:
        return self._run(1, dy, weight, torch.empty_like(x))

    def weight_gradient(self, x: Tensor, weight: Tensor, dy: Tensor) -> Tensor:
        return self._run(2, x, dy, torch.empty_like(weight))

    def _run(self, which: int, a: Tensor, b: Tensor, result: Tensor) -> Tensor:
        (job, code), images = self._codes[which], a.shape[0]
        threads = usable_threads(images // 2)
        pointers = a.data_ptr(), b.data_ptr(), result.data_ptr()
        code(threads, threads, job.scratch(threads), images, *pointers)
        return result

    def _check(self) -> None:
        g, generator = self._g, torch.Generator().manual_seed(0)
        dtype = torch.bfloat16 if g.depth == 2 else torch.float32
        images = (3, g.inputs, g.side, g.side), (3, g.outputs, g.output_side, g.output_side)
        x, dy, weight = (
            dense(torch.randn(shape, generator=generator, dtype=dtype))
            for shape in (*images, (g.outputs, g.inputs, 3, 3))
        )
        gradients = self.input_gradient(x, weight, dy), self.weight_gradient(x, weight, dy)
        expected = (
            torch.conv2d(x, weight, None, g.stride, 1),
            conv2d_input(x.shape, weight, dy, g.stride, 1),
            conv2d_weight(x, weight.shape, dy, g.stride, 1),
        )
        for ours, theirs in zip((self.forward(x, weight), *gradients), expected, strict=True):
            if not (ours - theirs).norm() <= 1e-2 * theirs.norm():
                raise KernelMismatch(f"the convolution {g}")


_compiled = lru_cache(maxsize=256)(_Kernels)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, g: Geometry) -> Tensor:
        ctx.kernels = _compiled(g)
        ctx.save_for_backward(x, weight)
        return ctx.kernels.forward(x, weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor, Tensor, None]:
        operands = *ctx.saved_tensors, dense(dy)
        dweight = ctx.kernels.weight_gradient(*operands)  # first, so that dx stays in the cache
        return ctx.kernels.input_gradient(*operands), dweight, None
