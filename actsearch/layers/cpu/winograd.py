"""3×3 convolutions of stride 1 in float32, with half the multiplications.

Along a row, four outputs come from six products and not twelve (Winograd's F(4, 3)):
y = OUTPUT · ((KERNEL · w) ⊙ (INPUT · x)). Each of the six is then one matrix product over the
channels and the kernel's rows. The transforms cost a few bits, which bf16 does not have to spare.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from actsearch.layers.cpu.geometry import Geometry
from actsearch.layers.cpu.ir import Index, Int
from actsearch.layers.cpu.jit import Frame
from actsearch.layers.cpu.matrix import Scalars, multiply, transform
from actsearch.layers.cpu.target import Target
from actsearch.layers.cpu.vector import Vectors

_TILE, _PLANES = 4, 6


def _evaluation(terms: int) -> NDArray:
    """From a polynomial's coefficients to its values at 0, ±1, ±2 and infinity."""
    return np.vstack([np.vander([0.0, 1, -1, 2, -2], terms, increasing=True), np.eye(terms)[-1]])


_INTERPOLATION = np.linalg.inv(_evaluation(_PLANES)).T.round(12)
_SCALE = np.array([[min(abs(row[row != 0]))] for row in _INTERPOLATION])
INPUT = (_INTERPOLATION / _SCALE).round()  # whole numbers, which leave the inputs exact
KERNEL = _evaluation(3) * _SCALE
OUTPUT = _evaluation(_TILE).T


def applies(g: Geometry) -> bool:
    return g.depth == g.stride == 1 and g.side % _TILE == 0 and g.side > _TILE


class _Planes:
    """A part's scratch space: one image as six planes of [row, tile, channel] for each side.

    The inputs' planes have a row of zeros above and below. The weights' are [row, first, second].
    """

    def __init__(self, g: Geometry, target: Target, inputs: int, outputs: int) -> None:
        self.g, self.target, self.inputs, self.outputs = g, target, inputs, outputs
        self.tiles = g.side // _TILE
        self.positions = g.side * self.tiles
        self.line = self.tiles * inputs
        self.input_plane, self.output_plane = (g.side + 2) * self.line, self.positions * outputs
        self.weight_plane = 3 * inputs * outputs
        self._size = _PLANES * (self.weight_plane + self.input_plane + self.output_plane)

    def scratch(self, parts: int) -> int:
        return parts * self._size

    def _places(self, f: Frame, part: Int) -> tuple[str, str, str]:
        weights = f.at(f.scratch, part * self._size)
        inputs = f.at(weights, _PLANES * self.weight_plane)
        return weights, inputs, f.at(inputs, _PLANES * self.input_plane)

    def _weights(self, f: Frame, part: Int, index: Index) -> list[str]:
        first = f.at(self._places(f, part)[0], index)
        return [f.at(first, plane * self.weight_plane) for plane in range(_PLANES)]

    def _tiles(
        self, f: Frame, v: Vectors, matrix: NDArray, images: str, image: Index, planes: str
    ) -> None:
        """Transform an image into its planes, or with OUTPUT, back."""
        side, padded = self.g.side, matrix is INPUT
        channels = self.inputs if padded else self.outputs
        size = self.input_plane if padded else self.output_plane
        with f.loop(0, side) as y, f.loop(0, channels, v.lanes) as channel:
            row = f.at(f.pointer(images), (image * side + y) * (side * channels) + channel)
            line = f.at(planes, (y + int(padded)) * (self.tiles * channels) + channel)
            for tile in range(self.tiles):
                xs = range(_TILE * tile - padded, _TILE * (tile + 1) + padded)
                pixels = [f.at(row, x * channels) if 0 <= x < side else "" for x in xs]
                slots = [f.at(line, plane * size + tile * channels) for plane in range(_PLANES)]
                transform(v, matrix, *((slots, pixels) if matrix is OUTPUT else (pixels, slots)))


class WinogradConvolve(_Planes):
    """Forward, or transposed: the input's gradient is a convolution with the kernel turned."""

    arguments: Sequence[str] = ("images", "source", "weight", "result")

    def __init__(self, g: Geometry, target: Target, transposed: bool) -> None:
        super().__init__(g, target, *(g.inputs, g.outputs)[:: -1 if transposed else 1])
        self.transposed = transposed

    def before(self, f: Frame) -> None:
        v, g = Vectors(f, self.target, 1, False), self.g
        with f.loop(0, 3) as row, f.loop(0, self.inputs) as i, f.loop(0, self.outputs) as o:
            start = i * (9 * g.inputs) + o if self.transposed else o * (9 * g.inputs) + i
            taps = [row * 3 + column for column in range(3)]
            taps = [tap * -1 + 8 for tap in taps] if self.transposed else taps
            sources = [f.at(f.pointer("weight"), start + tap * g.inputs) for tap in taps]
            results = self._weights(f, 0, (row * self.inputs + i) * self.outputs + o)
            transform(v, KERNEL, sources, results)

    def part(self, f: Frame, part: Index) -> None:
        v = Vectors(f, self.target, self.target.lanes, False)
        weights, (_, inputs, outputs) = self._places(f, 0)[0], self._places(f, part)
        v.clear(inputs, _PLANES * self.input_plane)
        with f.loop(*f.share(f.integer("images"), part)) as image:
            self._tiles(f, v, INPUT, "source", image, inputs)
            with f.loop(0, _PLANES) as plane:
                source = f.at(inputs, plane * self.input_plane)
                left = Scalars(source, self.inputs, 1, self.inputs, 3, self.line)
                right = f.at(weights, plane * self.weight_plane)
                result = f.at(outputs, plane * self.output_plane)
                multiply(v, left, right, result, self.positions, self.outputs, add=False)
            self._tiles(f, v, OUTPUT, "result", image, outputs)

    def after(self, f: Frame) -> None:
        pass


class WinogradCorrelate(_Planes):
    """The weights' gradient: the same three transforms, of which two run the other way."""

    arguments: Sequence[str] = ("images", "x", "dy", "result")

    def __init__(self, g: Geometry, target: Target) -> None:
        super().__init__(g, target, g.inputs, g.outputs)

    def before(self, f: Frame) -> None:
        pass

    def part(self, f: Frame, part: Index) -> None:
        v = Vectors(f, self.target, self.target.lanes, False)
        sums, inputs, outputs = self._places(f, part)
        v.clear(sums, _PLANES * (self.weight_plane + self.input_plane))
        with f.loop(*f.share(f.integer("images"), part)) as image:
            self._tiles(f, v, INPUT, "x", image, inputs)
            self._tiles(f, v, OUTPUT.T, "dy", image, outputs)
            with f.loop(0, _PLANES) as plane, f.loop(0, 3) as row:
                slopes = f.at(outputs, plane * self.output_plane)
                left = Scalars(slopes, 1, self.outputs, self.positions)
                right = f.at(inputs, plane * self.input_plane + row * self.line)
                result = f.at(sums, (plane * 3 + row) * (self.inputs * self.outputs))
                multiply(v, left, right, result, self.outputs, self.inputs, add=True)

    def after(self, f: Frame) -> None:
        v, inputs = Vectors(f, self.target, self.target.lanes, False), self.inputs
        with f.loop(0, 3) as row, f.loop(0, self.outputs) as o, f.loop(0, inputs, v.lanes) as i:
            index = (row * self.outputs + o) * inputs + i
            totals = self._weights(f, 0, index)
            with f.loop(1, f.parts) as part:
                for total, other in zip(totals, self._weights(f, part, index), strict=True):
                    v.accumulate(v.load(other), total)
            first = f.at(f.pointer("result"), (o * 3 + row) * (3 * inputs) + i)
            transform(v, KERNEL.T, totals, [f.at(first, column * inputs) for column in range(3)])
