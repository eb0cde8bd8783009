"""A pass as loops over a channels-last tensor.

The tensor is swept as one flat array. Per-channel values are tiled over a `period`, a multiple of
both the channel count and the block of values that one iteration handles, so any channel count
runs on full vectors. Sums are tiled likewise, kept per part of the sweep, and added up at the end
in a fixed order: results do not depend on which thread took which part.
"""

import math
import struct
from collections.abc import Mapping

import torch
from torch import Tensor

from actsearch.layers.cpu.ir import Function, Int
from actsearch.layers.cpu.jit import Code, parallel_entry, run_in_parallel
from actsearch.layers.cpu.target import Target, host
from actsearch.layers.cpu.vector import Vectors
from actsearch.layers.passes import Pass, role

_HEADER = ("size", "channels", "period", "span", "parts", "threads", "parallel", "scratch")
_MIN_PERIOD = 256  # so that a sum has left the store buffer when its turn comes again
_MAX_TERMS = 4096  # in one float32 sum
_MIN_SIZE_PER_THREAD = 16_384
_COUNTER = 16  # floats at the start of the scratch space: a cache line for the next free part


class Kernel:
    """Call with the pass's operands by name. All must be dense, with channels innermost."""

    def __init__(self, work: Pass, dtype: torch.dtype, target: Target | None = None) -> None:
        self._source = _Source(work, dtype == torch.bfloat16, target or host())
        self._arguments = struct.Struct(f"{len(_HEADER) + len(self._source.operands)}q")
        self._codes: dict[bool, Code] = {}

    def code(self, ragged: bool = False) -> Code:
        """`ragged` adds a scalar loop for sizes that do not end on a block."""
        if ragged not in self._codes:
            self._codes[ragged] = self._source.compile(ragged)
        return self._codes[ragged]

    def __call__(self, size: int, channels: int, operands: Mapping[str, Tensor]) -> None:
        source = self._source
        period = math.lcm(channels, source.block)
        period *= -(-_MIN_PERIOD // period)
        threads = min(torch.get_num_threads(), size // _MIN_SIZE_PER_THREAD)
        threads = threads if threads > 1 and parallel_entry() else 1
        periods = -(-size // period)
        parts = threads * -(-periods // (threads * _MAX_TERMS))
        tiles = len(source.work.hoisted) + parts * len(source.sums)
        scratch = torch.empty(_COUNTER + tiles * period, dtype=torch.float32, device="cpu")
        span = -(-periods // parts) * period
        header = size, channels, period, span, parts, threads, parallel_entry(), scratch.data_ptr()
        pointers = [operands[name].data_ptr() for name in source.operands]
        self.code(size % source.block != 0).run(self._arguments.pack(*header, *pointers))


class _Source:
    def __init__(self, work: Pass, bf16: bool, target: Target) -> None:
        self.work, self.bf16, self.target = work, bf16, target
        self.operands = [n for n in dict.fromkeys(work.inputs + work.outputs) if n != "rows"]
        self.sums = [name for name in work.outputs if role(name) == "sum"]
        self.copies = COPIES
        self.block = self.copies * target.lanes

    def compile(self, ragged: bool) -> Code:
        declarations: set[str] = set()
        sweep, run = _Frame("sweep", declarations, self), _Frame("run", declarations, self)
        sweep.take_parts()
        run.do(f"store i64 0, ptr {run.scratch}")
        run.prologue()
        run_in_parallel(run, "sweep", run.word(_HEADER.index("parallel"), "ptr"), run.threads)
        if ragged:
            with run.loop(run.whole_blocks, run.size) as index:
                run.body(run.scalars, 1, index, run.integer("urem", index, run.period), run.sums)
        run.add_up()
        return Code([sweep, run], declarations, self.target)


class _Frame(Function):
    """A function with the kernel's arguments unpacked."""

    def __init__(self, name: str, declarations: set[str], source: _Source) -> None:
        super().__init__(name, declarations)
        self.source, self.work = source, source.work
        self.size, self.channels, self.period, self.span, self.parts, self.threads = map(
            self.word, range(6)
        )
        self.scratch = self.word(_HEADER.index("scratch"), "ptr")
        self.pointers = {
            name: self.word(index, "ptr")
            for index, name in enumerate(source.operands, len(_HEADER))
        }
        self.table = self.at(self.scratch, _COUNTER)
        self.sums = self.at(self.table, self.integer("mul", self.period, len(self.work.hoisted)))
        self.sums_per_part = self.integer("mul", self.period, len(source.sums))
        self.whole_blocks = self.integer("and", self.size, -source.block)
        self.scalars = Vectors(self, source.target, 1, source.bf16)

    def tile(self, base: str, names: tuple[str, ...] | list[str], column: Int, lanes: int) -> dict:
        """Pointers by name into tiles laid out as [period / block, name, block]."""
        block = self.source.block
        within = self.integer("and", column, block - 1) if lanes == 1 else 0
        start = self.integer("mul", self.integer("sub", column, within), len(names))
        first = self.at(base, self.integer("add", start, within))
        return {name: self.at(first, i * block) for i, name in enumerate(names)}

    def prologue(self) -> None:
        v, program = self.scalars, self.work.prologue
        rows = self.let(f"uitofp i64 {self.integer('udiv', self.size, self.channels)} to float")
        with self.loop(0, self.channels) as channel:
            inputs = {"rows": [self.let(f"bitcast float {rows} to {v.floats}")]}
            for name in self.work.inputs:
                if role(name) not in ("rows", "stream"):
                    first = role(name) == "first"
                    pointer = self.at(self.pointers[name], channel, v.element if first else "float")
                    inputs[name] = [v.load(pointer, stream=first)]
            results = v.run(program, inputs, 1)
            for name, [value] in results.items():
                if name not in self.work.hoisted:
                    v.store(value, self.at(self.pointers[name], channel))
            with self.loop(channel, self.period, self.channels) as column:
                for name, pointer in self.tile(self.table, self.work.hoisted, column, 1).items():
                    v.store(results[name][0], pointer)

    def take_parts(self) -> None:
        source = self.source
        v = Vectors(self, source.target, source.target.lanes, source.bf16)
        with self.loop(0, self.parts):
            part = self.let(f"atomicrmw add ptr {self.scratch}, i64 1 monotonic")
            with self.when(self.integer("icmp slt", part, self.parts)):
                sums = self.at(self.sums, self.integer("mul", part, self.sums_per_part))
                with self.loop(0, self.sums_per_part, v.lanes) as index:
                    v.store(v.number(0), self.at(sums, index))
                start = self.integer("mul", part, self.span)
                stop = self.integer("min", self.integer("add", start, self.span), self.whole_blocks)
                with self.loop(start, stop, self.period) as row:
                    width = self.integer("min", self.period, self.integer("sub", stop, row))
                    with self.loop(0, width, source.block) as column:
                        self.body(v, source.copies, self.integer("add", row, column), column, sums)

    def body(self, v: Vectors, copies: int, index: str, column: str, sums: str) -> None:
        def spread(pointer: str, kind: str = "float") -> list[str]:
            return [self.at(pointer, copy * v.lanes, kind) for copy in range(copies)]

        def stream(name: str) -> list[str]:
            return spread(self.at(self.pointers[name], index, v.element), v.element)

        tiled = self.tile(self.table, self.work.hoisted, column, v.lanes)
        inputs = {name: [v.load(p) for p in spread(pointer)] for name, pointer in tiled.items()}
        for name in self.work.inputs:
            if role(name) == "stream":
                inputs[name] = [v.load(p, stream=True) for p in stream(name)]
        tiled = self.tile(sums, self.source.sums, column, v.lanes)
        for name, values in v.run(self.work.body, inputs, copies).items():
            summed = name in tiled
            for value, p in zip(values, spread(tiled[name]) if summed else stream(name), strict=True):
                v.accumulate(value, p) if summed else v.store(value, p, stream=True)

    def add_up(self) -> None:
        v, names = self.scalars, self.source.sums
        with self.loop(0, self.channels) as channel:
            totals = {name: self.at(self.pointers[name], channel) for name in names}
            for total in totals.values():
                v.store(v.number(0), total)
            with self.loop(0, self.parts) as part:
                sums = self.at(self.sums, self.integer("mul", part, self.sums_per_part))
                with self.loop(channel, self.period, self.channels) as column:
                    for name, pointer in self.tile(sums, names, column, 1).items():
                        v.accumulate(v.load(pointer), totals[name])
import os
COPIES = int(os.environ.get("COPIES", 2))
