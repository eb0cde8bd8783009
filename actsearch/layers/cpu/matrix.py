"""Small matrix products in float32, as generated code."""

from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import NDArray

from actsearch.layers.cpu.geometry import largest_divisor
from actsearch.layers.cpu.ir import Int
from actsearch.layers.cpu.vector import Vectors
from actsearch.space.program import Builder

_MAX_ROWS = 12  # of a tile; more would only lengthen the code


class Scalars(NamedTuple):
    """The left operand, whose entries are broadcast. Its inner index runs in `spans` pieces."""

    pointer: str
    row_stride: int
    inner_stride: int
    inner: int  # in one span
    spans: int = 1
    span_stride: int = 0


def multiply(
    v: Vectors, left: Scalars, right: str, result: str, rows: int, columns: int, add: bool
) -> None:
    """`result` [rows, columns] = left · `right` [inner, columns], or with `add`, += that."""
    f = v.f
    vectors = largest_divisor(columns // v.lanes, v.target.registers // 8)
    height = min(_MAX_ROWS, (v.target.registers - 2) // vectors - 1)
    height = -(-rows // -(-rows // height))  # the same number of tiles, but more even ones
    lanes = range(0, vectors * v.lanes, v.lanes)

    def tile(top: Int, count: int, first: Int) -> None:
        corner = f.at(f.at(result, top * columns), first)
        places = {(i, j): f.at(corner, i * columns + j) for i in range(count) for j in lanes}
        sums = {key: f.variable(v.floats) for key in places}
        for key, total in sums.items():
            v.store(v.load(places[key]) if add else v.number(0), total)
        with f.loop(0, left.spans) as span, f.loop(0, left.inner) as k:
            line = f.at(right, (span * left.inner + k) * columns + first)
            factors = {j: v.load(f.at(line, j)) for j in lanes}
            offset = span * left.span_stride + k * left.inner_stride + top * left.row_stride
            entries = f.at(left.pointer, offset)
            for i in range(count):
                entry = v.load_word(f.at(entries, i * left.row_stride))
                for j in lanes:
                    v.multiply_add(factors[j], entry, sums[i, j])
        for key, total in sums.items():
            v.store(v.load(total), places[key])

    whole = rows - rows % height
    with f.loop(0, columns, vectors * v.lanes) as first:
        with f.loop(0, whole, height) as top:
            tile(top, height, first)
        if whole < rows:
            tile(whole, rows - whole, first)


def transform(v: Vectors, matrix: NDArray, sources: Sequence[str], results: Sequence[str]) -> None:
    """Store a constant `matrix` times the vectors at `sources`, of which "" stands for zeros."""
    inputs = {str(i): [v.load(pointer)] for i, pointer in enumerate(sources) if pointer}
    builder = Builder()
    outputs = {
        pointer: sum(
            (builder.input(name) * float(row[int(name)]) for name in inputs if row[int(name)]),
            builder.number(0),
        )
        for row, pointer in zip(matrix, results, strict=True)
    }
    for pointer, [value] in v.run(builder.finish(outputs), inputs, 1).items():
        v.store(value, pointer)
