"""Reject functions that cannot be worth a training."""

import numpy as np

from actsearch.space import probes
from actsearch.space.expression import Expression
from actsearch.space.lowering import evaluate

# Typical pre-activations. Further out, exp(x)^2 would be rejected for overflowing; closer to 0,
# x/(x + eps) would pass as more than a constant.
_X = probes.both_signs(np.geomspace(0.03, 6, 96))
_TOLERANCE = 1e-4


def screen(expression: Expression) -> str | None:
    """Why the function is not trainable, or None if it is."""
    if not np.isfinite(evaluate(expression, _X.astype(np.float32))).all():
        return "not finite"
    y = probes.table(expression, _X, probes.settings(expression.starts))
    y = y[np.isfinite(y).all(axis=1)]
    y = y / np.maximum(np.abs(y).max(axis=1, keepdims=True), 1e-9)  # less is rounding error
    y = y - y.mean(axis=1, keepdims=True)
    if (np.abs(y) <= _TOLERANCE).all():
        return "constant"
    line = (y * _X).sum(axis=1, keepdims=True) / np.square(_X).sum() * _X
    return "affine" if (np.abs(y - line) <= _TOLERANCE).all() else None
