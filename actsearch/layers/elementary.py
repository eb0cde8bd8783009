"""Elementary functions in float32 as branch-free arithmetic, which vector units can run.

Each keeps its relative accuracy near 0, overflows where the real function does, and passes NaN
on. The polynomials are fitted here, so no coefficient has to be taken on trust. Beyond ordinary
arithmetic a backend supplies `fma`, `rint`, `copysign`, `ldexp` and `exponent`.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray
from scipy import special

from actsearch.space.program import Value

_LN2 = math.log(2)
_SMALLEST_NORMAL = 2.0**-126
_HALF_TURN = 1.75  # beyond pi/2, because x/pi is itself rounded
_ERF_IS_ONE = 3.95


def _fit(
    function: Callable[[NDArray], NDArray],
    low: float,
    high: float,
    degree: int,
    weight: Callable[[NDArray], NDArray] = np.ones_like,
) -> Callable[[Value], Value]:
    """Least squares at Chebyshev points, which is close to the minimax polynomial."""
    x = low + (high - low) * (np.polynomial.chebyshev.chebpts1(64) + 1) / 2
    fitted = Polynomial.fit(x, function(x), degree, w=weight(x)).convert()
    coefficients = [float(np.float32(c)) for c in fitted.coef]

    def horner(a: Value) -> Value:
        total = a.builder.number(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = total.call("fma", a, coefficient)
        return total

    return horner


def _odd(function: Callable[[NDArray], NDArray], reach: float, degree: int) -> Callable:
    """Fit an odd function with slope 1 at 0, as a + a³·p(a²)."""
    p = _fit(lambda s: (function(s**0.5) - s**0.5) / s**1.5, 0, reach**2, degree, np.sqrt)
    return lambda a: (a * a * a).call("fma", p(a * a), a)


_EXPM1_OVER_R = _fit(lambda r: np.expm1(r) / r, -_LN2 / 2, _LN2 / 2, 5)
_ATANH = _odd(np.arctanh, 1 / 3, 3)
_ATAN = _odd(np.arctan, 1, 7)
_SIN = _odd(np.sin, _HALF_TURN, 4)
_COS = _fit(lambda s: (np.cos(s**0.5) - 1) / s, 0, _HALF_TURN**2, 4)
_LOG_ERFC_OVER_A = _fit(
    lambda a: np.log(special.erfc(a)) / a, 0, _ERF_IS_ONE, 8, lambda a: special.erfc(a) + 1e-5
)


def _clamp(a: Value, low: float, high: float) -> Value:
    return a.call("max", low).call("min", high)


def _reduce(a: Value, period: float, terms: int) -> tuple[Value, Value]:
    """n and r with a = n·period + r. The period is subtracted in float32 pieces."""
    n = (a * (1 / period)).call("rint")
    for _ in range(terms):
        piece = float(np.float32(period))
        a, period = n.call("fma", -piece, a), period - piece
    return n, a


def _exp_parts(a: Value) -> tuple[Value, Value]:
    return _reduce(_clamp(a, -105, 89), _LN2, 2)  # the ends give 0 and infinity


def _exp(a: Value) -> Value:
    n, r = _exp_parts(a)
    return r.call("fma", _EXPM1_OVER_R(r), 1).call("ldexp", n)


def _expm1(a: Value) -> Value:
    n, r = _exp_parts(a)
    return n.call("eq", 0).call("where", r * _EXPM1_OVER_R(r), a.call("exp") - 1)


def _log1p_near_zero(a: Value) -> Value:
    return 2 * _ATANH(a / (2 + a))


def _log(a: Value) -> Value:
    n = (a * math.sqrt(2)).call("exponent")
    y = n.call("fma", _LN2, _log1p_near_zero(a.call("ldexp", -n) - 1))
    y = (a < _SMALLEST_NORMAL).call("where", (a < 0).call("where", math.nan, -math.inf), y)
    return a.call("eq", math.inf).call("where", a, y)


def _log1p(a: Value) -> Value:
    rounded = 1 + a
    lost = (a - (rounded - 1)) / rounded
    return rounded.call("log") + (abs(a) < 1).call("where", lost, 0)


def _half_turns(a: Value) -> tuple[Value, Value]:
    """(-1)^n and r with a = n·pi + r. Accurate below 1e6, and bounded beyond."""
    n, r = _reduce(a, math.pi, 3)
    odd = abs((0.5 * n).call("rint").call("fma", -2, n))
    return odd.call("fma", -2, 1), _clamp(r, -_HALF_TURN, _HALF_TURN)


def _sin(a: Value) -> Value:
    sign, r = _half_turns(a)
    return sign * _SIN(r)


def _cos(a: Value) -> Value:
    sign, r = _half_turns(a)
    return sign * (r * r).call("fma", _COS(r * r), 1)


def _sinh(a: Value) -> Value:
    size = abs(a)
    return (size.call("expm1") * (0.5 + 0.5 / size.call("exp"))).call("copysign", a)


def _cosh(a: Value) -> Value:
    grown = abs(a).call("exp")
    return 0.5 * grown + 0.5 / grown


def _tanh(a: Value) -> Value:
    grown = (2 * a.call("min", 10)).call("expm1")
    return grown / (grown + 2)


def _asinh(a: Value) -> Value:
    size, huge = abs(a), abs(a) > 1e9  # there a*a could overflow, and asinh(a) is log(2a)
    excess = huge.call("where", 0, a * a / (1 + (1 + a * a).call("sqrt")))
    return ((size + excess).call("log1p") + huge.call("where", _LN2, 0)).call("copysign", a)


def _atan(a: Value) -> Value:
    size = abs(a)
    y = _ATAN((size > 1).call("where", 1 / size, size))
    return (size > 1).call("where", math.pi / 2 - y, y).call("copysign", a)


def _erf(a: Value) -> Value:
    size = abs(a).call("min", _ERF_IS_ONE)
    return (size * _LOG_ERFC_OVER_A(size)).call("expm1").call("copysign", a)


EXPANSIONS: dict[str, Callable[..., Value]] = {
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "sin": _sin,
    "cos": _cos,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "asinh": _asinh,
    "atan": _atan,
    "erf": _erf,
    "sigmoid": lambda a: 1 / (1 + (-a).call("exp")),
    "softplus": lambda a: a.call("max", 0) + _log1p_near_zero((-abs(a)).call("exp")),
}
