"""Launch a pass on a CUDA card, or under TRITON_INTERPRET=1 on the CPU."""

import linecache
import math
from itertools import count
from weakref import finalize

import torch
import triton
import triton.language as tl
from torch import Tensor

from actsearch.layers.gpu.source import TILE_COLUMNS, TILE_ROWS, pointers, source
from actsearch.layers.passes import Pass

NATIVE = ("exp",)  # the hardware has it; the other elementary functions are expanded

_numbers = count()


class Kernel:
    """Call with the pass's operands by name. All must be dense, with channels innermost."""

    def __init__(self, work: Pass) -> None:
        self.pointers, self._sums = pointers(work), work.sums
        # The text holds generated names and the parser's parameter names, never a user's own.
        text, name = source(work), f"<actsearch kernel {next(_numbers)}>"
        linecache.cache[name] = len(text), None, text.splitlines(True), name  # Triton reads it back
        finalize(self, linecache.cache.pop, name, None)
        namespace = {"tl": tl, "__name__": __name__}
        exec(compile(text, name, "exec"), namespace)
        self.function = triton.jit(namespace["kernel"])

    def __call__(self, size: int, channels: int, operands: dict[str, Tensor]) -> None:
        period = math.lcm(channels, TILE_COLUMNS)
        grid = -(-size // (period * TILE_ROWS)), period // TILE_COLUMNS
        shape = grid[0], max(1, len(self._sums)), period // channels, channels
        partial_sums = operands["x"].new_empty(shape, dtype=torch.float32)
        tensors = [operands[name] for name in self.pointers]
        self.function[grid](*tensors, partial_sums, size, channels, period, enable_fp_fusion=True)
        if self._sums:
            operands.update(zip(self._sums, partial_sums.sum((0, 2)), strict=True))
