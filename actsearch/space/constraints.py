"""Properties that a search can require of its functions."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from actsearch.errors import unknown
from actsearch.space import probes
from actsearch.space.expression import Expression
from actsearch.space.lowering import evaluate, value_program
from actsearch.space.screen import screen

_X = np.linspace(-8.013, 8.007, 801)
_HALF = np.append(probes.both_signs(np.geomspace(1e-3, 100, 200)), 0).astype(np.float16)
_HALVINGS = 16  # down to less than eps, so that a corner rounded by eps is still a corner
_FREE = {
    "input",
    "number",
    "add",
    "sub",
    "mul",
    "neg",
    "abs",
    "max",
    "min",
    "lt",
    "gt",
    "eq",
    "where",
}


def _nearby(expression: Expression) -> list[NDArray]:
    """Each parameter [3, 1]: at its start, moved up and moved down."""
    return list(probes.settings(expression.starts)[:3].T[:, :, None])


def monotonic(expression: Expression) -> bool:
    rises = np.diff(np.atleast_2d(evaluate(expression, _X, _nearby(expression))))
    return bool(((rises >= -1e-12).all(1) | (rises <= 1e-12).all(1)).all())


def smooth(expression: Expression) -> bool:
    """Closes in on the largest jump of the slope within each step of the grid."""

    def slope(x: NDArray) -> NDArray:
        return evaluate(expression, x, _nearby(expression), slope=True)

    left, right = _X[:-1], _X[1:]
    before, after = slope(left), slope(right)
    for _ in range(_HALVINGS):
        between = slope(middle := (left + right) / 2)
        first = np.abs(between - before) > np.abs(after - between)
        left, before = np.where(first, left, middle), np.where(first, before, between)
        right, after = np.where(first, middle, right), np.where(first, between, after)
    # A step in the value, as of x/(abs(x) + eps), has no slope for the halving to follow.
    rises = np.diff(evaluate(expression, _X, _nearby(expression)))
    steepest = np.maximum(np.abs(slope(_X[:-1])), np.abs(slope(_X[1:]))) * (_X[1] - _X[0])
    steady = np.abs(after - before) <= 1e-3 * (1 + np.abs(before))
    return bool((steady & (np.abs(rises) <= 0.01 + 4 * steepest)).all())


def safe_in_fp16(expression: Expression) -> bool:
    """With every intermediate result in fp16, as in a deployment that does not widen."""
    narrow, wide = (evaluate(expression, x) for x in (_HALF, _HALF.astype(float)))
    close = np.abs(narrow - wide) <= 0.02 * (1 + np.abs(wide))
    return bool(close.all() and np.isfinite(evaluate(expression, _HALF, slope=True)).all())


def cheap(expression: Expression) -> bool:
    return sum(step.op not in _FREE for step in value_program(expression).steps) <= 1


CONSTRAINTS: dict[str, Callable[[Expression], bool]] = {
    "parameter-free": lambda expression: not expression.parameters,
    "cheap": cheap,
    "monotonic": monotonic,
    "fp16": safe_in_fp16,
    "smooth": smooth,
}


def known_constraints(words: Sequence[str]) -> list[str]:
    """In the table's order, which has the quick tests first."""
    names = {word.strip().lower().replace("_", "-") for word in words}
    if strangers := names - CONSTRAINTS.keys():
        raise unknown("constraint", min(strangers), CONSTRAINTS)
    return [name for name in CONSTRAINTS if name in names]


def screen_for(required: Sequence[str], expression: Expression) -> str | None:
    with np.errstate(all="ignore"):
        unmet = (f"not {name}" for name in required if not CONSTRAINTS[name](expression))
        return screen(expression) or next(unmet, None)
