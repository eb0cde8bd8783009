"""A function's values and slopes, for plotting, and a plot of them for the terminal."""

import numpy as np
from numpy.typing import NDArray
from uniplot import plot_to_string

from actsearch.space.expression import Expression
from actsearch.space.lowering import evaluate

X = np.linspace(-5, 5, 161)
_LIMIT = 1e6


def shape(expression: Expression) -> dict[str, NDArray]:
    """At the parameters' starting values. NaN where there is nothing to draw."""
    curves = {"value": evaluate(expression, X), "slope": evaluate(expression, X, slope=True)}
    return {name: np.where(np.abs(y) < _LIMIT, y, np.nan) for name, y in curves.items()}


def in_terminal(expression: Expression) -> str:
    curves = zip(("f(x)", "f'(x)"), shape(expression).values(), strict=True)
    drawn = [(title, y) for title, y in curves if np.isfinite(y).sum() > 1]
    size = {"height": 9, "width": 56, "lines": True, "character_set": "braille"}
    return "\n\n".join(plot_to_string(y, X, title=title, **size) for title, y in drawn)
