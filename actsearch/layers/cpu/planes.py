"""A pass as loops over a tensor whose channels are not innermost: [outer, channels, plane]."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from actsearch.layers.cpu.ir import Index
from actsearch.layers.cpu.jit import Code, Frame, usable_threads
from actsearch.layers.cpu.kernel import COPIES, MIN_SIZE_PER_THREAD
from actsearch.layers.cpu.target import host
from actsearch.layers.cpu.vector import Vectors
from actsearch.layers.passes import Pass, role


class PlanarKernel:
    """For passes without a norm. Each plane's sums are kept apart, and added up by torch."""

    def __init__(self, work: Pass, dtype: torch.dtype) -> None:
        self._job = _Planes(work, dtype == torch.bfloat16)
        self._code = Code(self._job, host())

    def __call__(self, size: int, channels: int, plane: int, operands: dict[str, Tensor]) -> None:
        job, planes = self._job, size // plane
        shape = len(job.work.sums), planes // channels, channels, host().lanes
        partial = operands["x"].new_zeros(shape, dtype=torch.float32)
        threads = usable_threads(size // MIN_SIZE_PER_THREAD)
        pointers = [operands[name].data_ptr() for name in job.operands]
        self._code(threads, threads, 0, planes, channels, plane, partial.data_ptr(), *pointers)
        if job.work.sums:
            operands.update(zip(job.work.sums, partial.sum(1).sum(2), strict=True))


class _Planes:
    def __init__(self, work: Pass, bf16: bool) -> None:
        self.work, self.bf16 = work, bf16
        names = dict.fromkeys(work.inputs + work.outputs)
        self.operands = [name for name in names if name not in work.sums]
        self.arguments: Sequence[str] = ["planes", "channels", "plane", "partial", *self.operands]

    def before(self, f: Frame) -> None:
        pass

    def after(self, f: Frame) -> None:
        pass

    def part(self, f: Frame, part: Index) -> None:
        target, plane, planes = host(), f.integer("plane"), f.integer("planes")
        wide, single = (Vectors(f, target, lanes, self.bf16) for lanes in (target.lanes, 1))
        with f.loop(*f.share(planes, part)) as number:
            channel, start = number % f.integer("channels"), number * plane
            own = [name for name in self.work.inputs if role(name) == "channel"]
            sums = {
                name: f.at(f.pointer("partial"), (planes * i + number) * target.lanes)
                for i, name in enumerate(self.work.sums)
            }
            fixed = {}
            for v in (wide, single):
                inputs = {name: [v.load_word(f.at(f.pointer(name), channel))] for name in own}
                fixed[v] = v.run(self.work.prologue, inputs, 1)
            begin = start
            for v, copies in ((wide, COPIES), (wide, 1), (single, 1)):  # blocks, then the rest
                end = start + (plane & -(copies * v.lanes))
                with f.loop(begin, end, copies * v.lanes) as index:
                    self._body(f, v, copies, index, fixed[v], sums)
                begin = end

    def _body(
        self, f: Frame, v: Vectors, copies: int, index: Index, fixed: Mapping, sums: Mapping
    ) -> None:
        def stream(name: str) -> list[str]:
            return [f.at(f.pointer(name), index + i * v.lanes, v.element) for i in range(copies)]

        inputs = {name: value * copies for name, value in fixed.items()}
        for name in self.work.inputs:
            if role(name) == "stream":
                inputs[name] = [v.load(pointer, stream=True) for pointer in stream(name)]
        for name, values in v.run(self.work.body, inputs, copies).items():
            if name in sums:
                for value in values:
                    v.accumulate(value, sums[name])
            else:
                for value, pointer in zip(values, stream(name), strict=True):
                    v.store(value, pointer, stream=True)
