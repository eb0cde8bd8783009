"""Direct convolution of channels-last images, forward or transposed (the input's gradient).

A tile of result pixels times vectors of channels stays in registers. Each source word is broadcast
once and meets all the taps of a kernel row. Products with the padding are never computed.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import groupby

from actsearch.layers.cpu.geometry import Geometry, largest_divisor
from actsearch.layers.cpu.ir import Index
from actsearch.layers.cpu.jit import Frame
from actsearch.layers.cpu.target import Target
from actsearch.layers.cpu.vector import Vectors


class Convolve:
    """The scratch space holds the weights as [group, row, word, column, channel of the group]."""

    arguments: Sequence[str] = ("images", "source", "weight", "result")

    def __init__(self, g: Geometry, target: Target, transposed: bool) -> None:
        self.g, self.target, self.transposed = g, target, transposed
        ends = [(g.side, g.inputs), (g.output_side, g.outputs)]
        (self.source_side, self.depth), (self.side, self.channels) = ends[
            :: -1 if transposed else 1
        ]
        self.words = self.depth // g.depth
        self.taps = [tap[::-1] if transposed else tap for tap in g.taps()]
        # Half the registers hold sums, which is enough to hide the latency of a multiply-add.
        sums = target.registers // 2
        self.pixels = largest_divisor(self.side, sums)
        self.vectors = largest_divisor(self.channels // target.lanes, min(4, sums // self.pixels))
        self.group = self.vectors * target.lanes

    def scratch(self, parts: int) -> int:
        return self.g.weights // self.g.depth

    def before(self, f: Frame) -> None:
        g, kind = self.g, Vectors(f, self.target, 1, self.g.depth == 2).element
        with (
            f.loop(0, self.channels, self.group) as first,
            f.loop(0, g.kernel) as row,
            f.loop(0, self.words) as word,
            f.loop(0, g.kernel) as column,
        ):
            tap = (row * g.kernel + column) * g.inputs
            packed = f.at(self._weights(f, first, row, word), column * self.group)
            per_output = g.kernel**2 * g.inputs
            per_channel, per_value = (1, per_output) if self.transposed else (per_output, 1)
            start = tap + first * per_channel + word * (g.depth * per_value)
            weights = f.at(f.pointer("weight"), start, kind)
            with f.loop(0, self.group) as channel:
                for half in range(g.depth):
                    place = f.at(weights, channel * per_channel + half * per_value, kind)
                    value = f.let(f"load {kind}, ptr {place}")
                    f.do(
                        f"store {kind} {value}, ptr {f.at(packed, channel * g.depth + half, kind)}"
                    )

    def part(self, f: Frame, part: Index) -> None:
        v = Vectors(f, self.target, self.target.lanes, self.g.depth == 2)
        with (
            f.loop(*f.share(f.integer("images"), part)) as image,
            f.loop(0, self.channels, self.group) as first,
            f.loop(0, self.side) as y,
        ):
            for left in range(0, self.side, self.pixels):
                self._tile(f, v, image, first, y, range(left, left + self.pixels))

    def after(self, f: Frame) -> None:
        pass

    def _weights(self, f: Frame, first: Index, row: Index, word: Index) -> str:
        words = (first * self.g.kernel + row * self.group) * self.words + word * self.group
        return f.at(f.scratch, words * self.g.kernel)

    def _tile(self, f: Frame, v: Vectors, image: Index, first: Index, y: Index, xs: range) -> None:
        g, lanes = self.g, range(0, self.group, v.lanes)
        sums = {(x, lane): f.variable(v.floats) for x in xs for lane in lanes}
        for total in sums.values():
            v.store(v.number(0), total)
        taps = sorted((source, column, x) for x, column, source in self.taps if x in xs)
        with f.loop(0, g.kernel) as row:
            reach = y + g.padding - row if self.transposed else y * g.stride + row - g.padding
            source_y = reach // g.stride if self.transposed else reach
            with (
                f.when((reach % g.stride).equals(0)) if self.transposed else nullcontext(),
                f.when(source_y.within(self.source_side)),
                f.loop(0, self.words) as word,
            ):
                line = (image * self.source_side + source_y) * (self.source_side * self.words)
                pixels = f.at(f.pointer("source"), line + word)
                packed = self._weights(f, first, row, word)
                weights = {
                    (column, lane): v.load(f.at(packed, column * self.group + lane))
                    for column in range(g.kernel)
                    for lane in lanes
                }
                for source, uses in groupby(taps, key=lambda tap: tap[0]):
                    pixel = v.load_word(f.at(pixels, source * self.words))
                    for _, column, x in uses:
                        for lane in lanes:
                            v.multiply_add(weights[column, lane], pixel, sums[x, lane])
        line = (image * self.side + y) * (self.side * self.channels) + first
        results = f.at(f.pointer("result"), line, v.element)
        for (x, lane), total in sums.items():
            v.store(v.load(total), f.at(results, x * self.channels + lane, v.element), stream=True)
