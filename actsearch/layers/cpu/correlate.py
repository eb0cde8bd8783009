"""The gradient of a convolution's weights: its input correlated with its output's gradient.

The sum runs over pixels and images. The bf16 instruction adds two products at once, so two images
are first interleaved, value by value, into a buffer that stays in the cache.
"""

from collections.abc import Sequence
from itertools import groupby

from actsearch.layers.cpu.geometry import Geometry, largest_divisor
from actsearch.layers.cpu.ir import Index, Int
from actsearch.layers.cpu.jit import Frame
from actsearch.layers.cpu.target import Target
from actsearch.layers.cpu.vector import Vectors

_BUFFER = 16_384  # words; small images share it, to spread the cost of loading a tile of sums


class Correlate:
    """Each part's scratch space holds its float32 sums, then its buffers for x and dy."""

    arguments: Sequence[str] = ("images", "x", "dy", "result")

    def __init__(self, g: Geometry, target: Target) -> None:
        self.g, self.target = g, target
        self.sizes = {"x": g.side**2 * g.inputs, "dy": g.output_side**2 * g.outputs}
        self.slots = max(1, _BUFFER // sum(self.sizes.values()))
        # A tile: a kernel row, a vector of input channels, and this many output channels.
        self.outputs = largest_divisor(g.outputs, target.registers * 3 // 4 // g.kernel)

    def scratch(self, parts: int) -> int:
        return parts * (self.g.weights + self.slots * sum(self.sizes.values()))

    def before(self, f: Frame) -> None:
        pass

    def part(self, f: Frame, part: Index) -> None:
        g, v = self.g, Vectors(f, self.target, self.target.lanes, self.g.depth == 2)
        sums = self._sums_of(f, part)
        v.clear(sums, g.weights)
        start, stop = f.share(f.integer("images"), part)
        with f.loop(start, stop, self.slots * g.depth) as image:
            count = (stop - image).at_most(self.slots * g.depth)
            x, dy = (self._words(f, v, sums, name, image, count) for name in self.sizes)
            with (
                f.loop(0, g.inputs, v.lanes) as channel,
                f.loop(0, g.outputs, self.outputs) as output,
                f.loop(0, g.kernel) as row,
            ):
                corner = f.at(sums, (output * g.kernel + row) * (g.kernel * g.inputs) + channel)
                slots = (count + (g.depth - 1)) // g.depth
                self._tile(f, v, corner, f.at(x, channel), f.at(dy, output), row, slots)

    def after(self, f: Frame) -> None:
        v = Vectors(f, self.target, self.target.lanes, self.g.depth == 2)
        with f.loop(0, self.g.weights, v.lanes) as index:
            total = f.at(f.scratch, index)
            with f.loop(1, f.parts) as part:
                v.accumulate(v.load(f.at(self._sums_of(f, part), index)), total)
            v.store(v.load(total), f.at(f.pointer("result"), index, v.element), stream=True)

    def _sums_of(self, f: Frame, part: Index) -> str:
        return f.at(f.scratch, part * self.scratch(1))

    def _words(self, f: Frame, v: Vectors, sums: str, name: str, image: Index, count: Index) -> str:
        """`count` images as words. An odd one out is paired with zeros."""
        size = self.sizes[name]
        values = f.at(f.pointer(name), image * size, v.element)
        if not v.bf16:
            return values
        buffer = f.at(sums, self.g.weights + (name == "dy") * self.slots * self.sizes["x"])
        with f.loop(0, count, 2) as first:
            for paired in (True, False):
                with (
                    f.when(first + 1 < count if paired else (first + 1).equals(count)),
                    f.loop(0, size, v.lanes) as index,
                ):
                    low = f.at(values, first * size + index, v.element)
                    high = v.load(f.at(low, size, v.element), True) if paired else v.number(0)
                    v.store(
                        v.pair(v.load(low, True), high), f.at(buffer, first // 2 * size + index)
                    )
        return buffer

    def _tile(
        self, f: Frame, v: Vectors, corner: str, x: str, dy: str, row: Index, slots: Index
    ) -> None:
        g = self.g
        places = {
            (output, column): f.at(corner, (output * g.kernel**2 + column) * g.inputs)
            for output in range(self.outputs)
            for column in range(g.kernel)
        }
        sums = {key: f.variable(v.floats) for key in places}
        for key, total in sums.items():
            v.store(v.load(places[key]), total)

        def pixel(xs: str, dys: str, position: Int, columns: list[int]) -> None:
            xs = f.at(xs, (position * g.stride - g.padding) * g.inputs)
            inputs = {column: v.load(f.at(xs, column * g.inputs)) for column in columns}
            dys = f.at(dys, position * g.outputs)
            for output in range(self.outputs):
                slope = v.load_word(f.at(dys, output))
                for column in columns:
                    v.multiply_add(inputs[column], slope, sums[output, column])

        reached = [[c for out, c, _ in g.taps() if out == i] for i in range(g.output_side)]
        with f.loop(0, slots) as slot, f.loop(0, g.output_side) as y:
            source_y = y * g.stride + row - g.padding
            with f.when(source_y.within(g.side)):
                xs = f.at(x, (slot * g.side + source_y) * (g.side * g.inputs))
                dys = f.at(dy, (slot * g.output_side + y) * (g.output_side * g.outputs))
                for columns, run in groupby(range(g.output_side), key=reached.__getitem__):
                    first, *others = run
                    if others:
                        with f.loop(first, others[-1] + 1) as position:
                            pixel(xs, dys, position, columns)
                    else:
                        pixel(xs, dys, first, columns)
        for key, total in sums.items():
            v.store(v.load(total), places[key])
