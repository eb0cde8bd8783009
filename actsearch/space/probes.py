"""The points at which identity and the screen look at a function."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from actsearch.space.expression import Expression
from actsearch.space.lowering import evaluate

# Offsets from a parameter's start: up, down, and to below zero. They are not round, so that no
# probe meets a formula's own constant.
_UP, _DOWN, _NEGATIVE = 0.7313, -0.3719, -0.6173


def both_signs(magnitudes: NDArray) -> NDArray:
    return np.concatenate([-magnitudes[::-1], magnitudes])


def moved(starts: Sequence[float]) -> NDArray:
    """[3, parameters]: every parameter moved up, down and across zero."""
    start = np.array(starts)
    return np.stack([start + _UP, start + _DOWN, _NEGATIVE - 0.1 * np.abs(start)])


def moved_singly(starts: Sequence[float]) -> NDArray:
    """[parameters, 3, parameters]: as `moved`, with one parameter moving at a time."""
    return np.where(np.eye(len(starts), dtype=bool)[:, None, :], moved(starts), starts)


def settings(starts: Sequence[float]) -> NDArray:
    """[probes, parameters]: the starts, then the joint moves, then the single ones."""
    return np.concatenate([np.array([starts]), moved(starts), *moved_singly(starts)])


def table(expression: Expression, x: NDArray, rows: NDArray) -> NDArray:
    """[rows, x]: the function's values under each row of parameter values."""
    values = evaluate(expression, x, list(rows.T[:, :, None]))
    return np.broadcast_to(values, (len(rows), len(x)))
