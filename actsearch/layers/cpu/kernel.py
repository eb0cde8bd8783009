"""A pass as loops over a channels-last tensor.

The tensor is swept as one flat array. Per-channel values are tiled over a `period`, a multiple of
both the channel count and the block of values that one iteration handles, so any channel count
runs on full vectors. Sums are tiled likewise, kept per part of the sweep, and added up at the end
in a fixed order: results do not depend on which thread took which part.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from actsearch.layers.cpu.ir import Index, Int
from actsearch.layers.cpu.jit import Code, Frame, usable_threads
from actsearch.layers.cpu.target import Target, host
from actsearch.layers.cpu.vector import Vectors
from actsearch.layers.passes import Pass, role

COPIES = 4  # vectors in a block: with fewer, a polynomial waits on its own latency
_MIN_PERIOD = 256  # so that a sum has left the store buffer when its turn comes again
_MAX_TERMS = 4096  # in one float32 sum
MIN_SIZE_PER_THREAD = 16_384


class Kernel:
    """Call with the pass's operands by name. All must be dense, with channels innermost."""

    def __init__(self, work: Pass, dtype: torch.dtype, target: Target | None = None) -> None:
        self._target = target or host()
        self._sweeps = [_Sweep(work, dtype, self._target, ragged) for ragged in (False, True)]
        self._codes: dict[bool, Code] = {}

    def code(self, ragged: bool = False) -> Code:
        """`ragged` adds a scalar loop for sizes that do not end on a block."""
        if ragged not in self._codes:
            self._codes[ragged] = Code(self._sweeps[ragged], self._target)
        return self._codes[ragged]

    def __call__(self, size: int, channels: int, operands: Mapping[str, Tensor]) -> None:
        sweep = self._sweeps[0]
        period = math.lcm(channels, sweep.block)
        period *= -(-_MIN_PERIOD // period)
        periods = -(-size // period)
        threads = usable_threads(size // MIN_SIZE_PER_THREAD)
        parts = threads * -(-periods // (threads * _MAX_TERMS))
        scratch = period * (len(sweep.work.hoisted) + parts * len(sweep.sums))
        shape = size, channels, period, -(-periods // parts) * period
        pointers = [operands[name].data_ptr() for name in sweep.operands]
        self.code(size % sweep.block != 0)(parts, threads, scratch, *shape, *pointers)


class _Sweep:
    """The scratch space holds the hoisted values' tiles, then each part's tiles of sums."""

    def __init__(self, work: Pass, dtype: torch.dtype, target: Target, ragged: bool) -> None:
        self.work, self.target, self.ragged = work, target, ragged
        self.bf16 = dtype == torch.bfloat16
        self.block = COPIES * target.lanes
        self.sums = work.sums
        self.operands = [n for n in dict.fromkeys(work.inputs + work.outputs) if n != "rows"]
        self.arguments: Sequence[str] = ["size", "channels", "period", "span", *self.operands]

    def before(self, f: Frame) -> None:
        v, channels = Vectors(f, self.target, 1, self.bf16), f.integer("channels")
        rows = f.let(f"uitofp i64 {f.integer('size') // channels} to float")
        with f.loop(0, channels) as channel:
            inputs = {"rows": [v.broadcast(rows)]}
            for name in self.work.inputs:
                if role(name) not in ("rows", "stream"):
                    first = role(name) == "first"
                    pointer = f.at(f.pointer(name), channel, v.element if first else "float")
                    inputs[name] = [v.load(pointer, stream=first)]
            results = v.run(self.work.prologue, inputs, 1)
            for name, [value] in results.items():
                if name not in self.work.hoisted:
                    v.store(value, f.at(f.pointer(name), channel))
            with f.loop(channel, f.integer("period"), channels) as column:
                for name, pointer in self._tile(v, f.scratch, self.work.hoisted, column).items():
                    v.store(results[name][0], pointer)

    def part(self, f: Frame, part: Index) -> None:
        v = Vectors(f, self.target, self.target.lanes, self.bf16)
        period, span, sums = f.integer("period"), f.integer("span"), self._sums_of(f, part)
        v.clear(sums, period * len(self.sums))
        stop = ((part + 1) * span).at_most(f.integer("size") & -self.block)
        with (
            f.loop(part * span, stop, period) as row,
            f.loop(0, period.at_most(stop - row), self.block) as column,
        ):
            self._body(f, v, COPIES, row + column, column, sums)

    def after(self, f: Frame) -> None:
        v = Vectors(f, self.target, 1, self.bf16)
        size, channels, period = map(f.integer, ("size", "channels", "period"))
        if self.ragged:
            with f.loop(size & -self.block, size) as index:
                self._body(f, v, 1, index, index % period, self._sums_of(f, 0))
        with f.loop(0, channels) as channel:
            totals = {name: f.at(f.pointer(name), channel) for name in self.sums}
            for total in totals.values():
                v.store(v.number(0), total)
            with f.loop(0, f.parts) as part, f.loop(channel, period, channels) as column:
                for name, pointer in self._tile(
                    v, self._sums_of(f, part), self.sums, column
                ).items():
                    v.accumulate(v.load(pointer), totals[name])

    def _sums_of(self, f: Frame, part: Int) -> str:
        tiles = part * len(self.sums) + len(self.work.hoisted)
        return f.at(f.scratch, f.integer("period") * tiles)

    def _tile(self, v: Vectors, base: str, names: Sequence[str], column: Index) -> dict[str, str]:
        """Pointers by name into tiles laid out as [period / block, name, block]."""
        within = column & (self.block - 1) if v.lanes == 1 else 0
        first = v.f.at(base, (column - within) * len(names) + within)
        return {name: v.f.at(first, i * self.block) for i, name in enumerate(names)}

    def _body(
        self, f: Frame, v: Vectors, copies: int, index: Index, column: Index, sums: str
    ) -> None:
        def spread(pointer: str, kind: str = "float") -> list[str]:
            return [f.at(pointer, copy * v.lanes, kind) for copy in range(copies)]

        def stream(name: str) -> list[str]:
            return spread(f.at(f.pointer(name), index, v.element), v.element)

        tiled = self._tile(v, f.scratch, self.work.hoisted, column)
        inputs = {name: [v.load(p) for p in spread(pointer)] for name, pointer in tiled.items()}
        for name in self.work.inputs:
            if role(name) == "stream":
                inputs[name] = [v.load(p, stream=True) for p in stream(name)]
        tiled = self._tile(v, sums, self.sums, column)
        for name, values in v.run(self.work.body, inputs, copies).items():
            pointers = spread(tiled[name]) if name in tiled else stream(name)
            for value, pointer in zip(values, pointers, strict=True):
                if name in tiled:
                    v.accumulate(value, pointer)
                else:
                    v.store(value, pointer, stream=True)
