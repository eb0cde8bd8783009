"""What a function looks like at its starting parameters, and which named ones it equals."""

import numpy as np

from actsearch.space.expression import Expression
from actsearch.space.identity import identity
from actsearch.space.lowering import evaluate
from actsearch.space.named import NAMED
from actsearch.space.parser import parse

_X = np.linspace(-6, 6, 2401)


def properties(expression: Expression) -> dict[str, float | bool | None]:
    """Measured on -6 <= x <= 6. A value that is not finite is None."""
    y = evaluate(expression, _X)
    at_zero = {
        name: evaluate(expression, np.zeros(()), slope=slope)
        for name, slope in (("value_at_0", False), ("slope_at_0", True))
    }
    numbers = at_zero | {"lowest": y.min(), "highest": y.max()}
    with np.errstate(all="ignore"):
        rises = np.diff(y)
        shape = {
            "monotonic": bool((rises >= -1e-12).all() or (rises <= 1e-12).all()),
            "odd": bool(np.allclose(y, -y[::-1])),
            "even": bool(np.allclose(y, y[::-1])),
        }
    return {k: float(v) + 0.0 if np.isfinite(v) else None for k, v in numbers.items()} | shape


def known_as(expression: Expression) -> list[str]:
    return [name for name in NAMED if identity(parse(name)) == identity(expression)]
