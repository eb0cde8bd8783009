"""Linear pieces with smooth joins. A sum of joins is continuous in value and slope by itself."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from actsearch.errors import InputError, unknown
from actsearch.space.expression import Expression
from actsearch.space.grammar import MAX_UNITS, Slots, Space, UnitSpace, renamed
from actsearch.space.node import Node, X, apply, number, parameter
from actsearch.space.operators import BINARY, JOINS, UNARY

_WORDS: dict[str, tuple] = {
    "slope": (0, 0.05, 0.2, 0.5, 1, -0.1, -0.3, "learned"),
    "form": (*JOINS, None),  # with None, two pieces are one
    "place": (0, -0.5, 0.5, -1, 1, -2, 2),
    "width": (0.25, 0.5, 1, 2, 4, "learned"),
}
_STARTS = {"slope": 0.1, "width": 1.0}


class PiecewiseSpace(Slots):
    """For each of up to `joins` joins: the slope before it, its form, its place and its width.

    The last slope is 1, for a smaller one would only rescale the function.
    """

    def __init__(self, joins: int) -> None:
        if not 1 <= joins <= MAX_UNITS:
            raise InputError(f"a piecewise space has 1 to {MAX_UNITS} joins, not {joins}")
        self._words = [word for words in _WORDS.values() for word in words]
        ends = pairwise([0, *accumulate(map(len, _WORDS.values()))])
        vocabulary = tuple(f"{kind} {word}" for kind, words in _WORDS.items() for word in words)
        super().__init__(vocabulary, [range(*pair) for pair in ends] * joins)

    def build(self, choices: Sequence[int]) -> Expression:
        starts: dict[str, float] = {}
        slopes, joins = self._pieces(choices, starts)
        root = _plus(None, slopes[0], X)
        for (before, after), join in zip(pairwise(slopes), joins, strict=True):
            root = _plus(root, _less(after, before), join)
        return renamed(root or X, starts)

    def vary(self, expression: Expression, rng: np.random.Generator) -> Expression:
        """Add a bump in the slope, between two drawn joins."""
        starts = dict(zip(expression.parameters, expression.starts, strict=True))
        drawn = [int(rng.choice(slot)) for slot in [*self._slots[:4]] * 2]
        if len(joins := self._pieces(drawn, starts)[1]) < 2:
            return expression
        try:
            size = number(float(rng.choice([-0.2, 0.2])))
            return renamed(_plus(expression.root, size, apply("sub", *joins)) or X, starts)
        except InputError:  # past the limits on a formula
            return expression

    def _pieces(
        self, choices: Sequence[int], starts: dict[str, float]
    ) -> tuple[list[Node], list[Node]]:
        def leaf(kind: str, word: float | str) -> Node:
            if not isinstance(word, str):
                return number(word)
            starts[name := f"new{len(starts)}"] = _STARTS[kind]
            return parameter(name)

        words = [self._words[choice] for choice in choices]
        parts = [words[i : i + 4] for i in range(0, len(words), 4) if words[i + 1]]
        slopes, joins = [], []
        for slope, form, place, width in sorted(parts, key=lambda part: part[2]):
            moved = apply("sub" if place > 0 else "add", X, number(abs(place))) if place else X
            slopes.append(leaf("slope", slope))
            joins.append(apply(form, moved, leaf("width", width)))
        return [*slopes, number(1)], joins


def make_space(
    kind: str, units: int, unary: Sequence[str] = UNARY, binary: Sequence[str] = BINARY
) -> Space:
    if kind == "units":
        return UnitSpace(units, unary, binary)
    if kind != "piecewise":
        raise unknown("space", kind, ("units", "piecewise"))
    if (tuple(unary), tuple(binary)) != (UNARY, BINARY):
        raise InputError("the piecewise space has no unary or binary operators to choose from")
    return PiecewiseSpace(units)


def _less(after: Node, before: Node) -> Node:
    if after.op == before.op == "number":
        return number(round(after.value - before.value, 10))
    return after if before is number(0) else apply("sub", after, before)


def _plus(total: Node | None, factor: Node, term: Node) -> Node | None:
    if factor is number(0):
        return total
    negative = total is not None and factor.value < 0
    factor = number(-factor.value) if negative else factor
    term = term if factor is number(1) else apply("mul", factor, term)
    return apply("sub" if negative else "add", total, term) if total else term
