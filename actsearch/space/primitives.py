"""The primitives that operators lower to, defined by what NumPy and SciPy compute."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

_SAME_NAME = ("abs", "sqrt", "exp", "expm1", "log", "log1p", "where")
_TRIGONOMETRIC = ("sin", "cos", "sinh", "cosh", "tanh", "asinh", "atan")

NUMPY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in (*_SAME_NAME, *_TRIGONOMETRIC)},
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "lt": np.less,
    "gt": np.greater,
    "eq": np.equal,
    "erf": special.erf,
    "sigmoid": special.expit,
    "softplus": lambda a: np.logaddexp(a, 0),
}
