"""Elementary functions in float32 as branch-free arithmetic, which vector units can run.

Each keeps its relative accuracy near 0, overflows where the real function does, and passes NaN
on. The polynomials are fitted here, so no coefficient has to be taken on trust. Beyond ordinary
arithmetic a backend supplies `fma`, `rint`, `copysign`, `ldexp`, `exponent` and a `reciprocal`
that is good to 14 bits.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray
from scipy import special

from actsearch.space.program import Value

Curve = Callable[[NDArray], NDArray]

_LN2 = math.log(2)
_SMALLEST_NORMAL = 2.0**-126
_HALF_TURN = 1.65  # beyond pi/2, because x/pi is itself rounded
_ERF_IS_ONE = 3.95


@cache
def expansions(coarse: bool) -> dict[str, Callable[..., Value]]:
    """Good to 1e-6, or with `coarse` to 2e-4, which is a twentieth of bf16's rounding."""
    functions = _Functions(coarse)
    return {name: getattr(functions, name) for name in vars(_Functions) if name[0] != "_"}


class _Functions:
    """Each public method expands the primitive of its name."""

    def __init__(self, coarse: bool) -> None:
        self._coarse = coarse
        self._expm1_over_r = self._fit(lambda r: np.expm1(r) / r, -_LN2 / 2, _LN2 / 2)
        self._atanh = self._fit_odd(np.arctanh, 1 / 3)
        self._atan = self._fit_odd(np.arctan, 1)
        self._sin = self._fit_odd(np.sin, _HALF_TURN)
        self._cos = self._fit(lambda s: (np.cos(s**0.5) - 1) / s, 0, _HALF_TURN**2, np.abs)
        self._log_erfc_over_a = self._fit(
            lambda a: np.log(special.erfc(a)) / a,
            0,
            _ERF_IS_ONE,
            lambda a: a * special.erfc(a) / special.erf(a),
        )

    def _fit(
        self, function: Curve, low: float, high: float, effect: Curve = np.ones_like
    ) -> Callable[[Value], Value]:
        """The shortest polynomial whose error, times its `effect` on the result, is small enough.

        Least squares at Chebyshev points comes close to the minimax polynomial.
        """
        x = low + (high - low) * (np.polynomial.chebyshev.chebpts1(64) + 1) / 2
        for degree in range(16):
            fitted = Polynomial.fit(x, function(x), degree, w=effect(x)).convert()
            if np.abs((fitted(x) - function(x)) * effect(x)).max() < (
                6e-5 if self._coarse else 6e-8
            ):
                break
        highest, *others = (float(np.float32(c)) for c in fitted.coef[::-1])

        def horner(a: Value) -> Value:
            total = a.builder.number(highest)
            for coefficient in others:
                total = total.call("fma", a, coefficient)
            return total

        return horner

    def _fit_odd(self, function: Curve, reach: float) -> Callable[[Value], Value]:
        """An odd function with slope 1 at 0, as a + a³·p(a²)."""
        p = self._fit(lambda s: (function(s**0.5) - s**0.5) / s**1.5, 0, reach**2, np.abs)
        return lambda a: a * (a * a).call("fma", p(a * a), 1)

    def _over(self, a: Value | float, b: Value) -> Value:
        return a * b.call("reciprocal") if self._coarse else a / b

    def _reduce(self, a: Value, period: float, pieces: int) -> tuple[Value, Value]:
        """n and r with a = n·period + r. The period is subtracted in float32 pieces."""
        n = (a * (1 / period)).call("rint")
        for _ in range(pieces - self._coarse):
            piece = float(np.float32(period))
            a, period = n.call("fma", -piece, a), period - piece
        return n, a

    def _exp_parts(self, a: Value) -> tuple[Value, Value]:
        return self._reduce(_clamp(a, -105, 89), _LN2, 2)  # the ends give 0 and infinity

    def exp(self, a: Value) -> Value:
        n, r = self._exp_parts(a)
        return r.call("fma", self._expm1_over_r(r), 1).call("ldexp", n)

    def expm1(self, a: Value) -> Value:
        n, r = self._exp_parts(a)
        return n.call("eq", 0).call("where", r * self._expm1_over_r(r), a.call("exp") - 1)

    def sigmoid(self, a: Value) -> Value:
        return self._over(1, 1 + (-a).call("exp"))

    def softplus(self, a: Value) -> Value:
        return a.call("max", 0) + self._log1p_near_zero((-abs(a)).call("exp"))

    def _log1p_near_zero(self, a: Value) -> Value:
        return 2 * self._atanh(self._over(a, 2 + a))

    def log(self, a: Value) -> Value:
        n = (a * math.sqrt(2)).call("exponent")
        y = n.call("fma", _LN2, self._log1p_near_zero(a.call("ldexp", -n) - 1))
        y = (a < _SMALLEST_NORMAL).call("where", (a < 0).call("where", math.nan, -math.inf), y)
        return a.call("eq", math.inf).call("where", a, y)

    def log1p(self, a: Value) -> Value:
        rounded = 1 + a
        lost = self._over(a - (rounded - 1), rounded)
        return rounded.call("log") + (abs(a) < 1).call("where", lost, 0)

    def _half_turns(self, a: Value) -> tuple[Value, Value]:
        """(-1)^n and r with a = n·pi + r. Accurate below 5e5, and bounded beyond."""
        n, r = self._reduce(a, math.pi, 3)
        odd = abs((0.5 * n).call("rint").call("fma", -2, n))
        return odd.call("fma", -2, 1), _clamp(r, -_HALF_TURN, _HALF_TURN)

    def sin(self, a: Value) -> Value:
        sign, r = self._half_turns(a)
        return sign * self._sin(r)

    def cos(self, a: Value) -> Value:
        sign, r = self._half_turns(a)
        return sign * (r * r).call("fma", self._cos(r * r), 1)

    def sinh(self, a: Value) -> Value:
        size = abs(a)
        return (size.call("expm1") * (0.5 + self._over(0.5, size.call("exp")))).call("copysign", a)

    def cosh(self, a: Value) -> Value:
        grown = abs(a).call("exp")
        return 0.5 * grown + self._over(0.5, grown)

    def tanh(self, a: Value) -> Value:
        grown = (2 * a.call("min", 10)).call("expm1")
        return grown / (grown + 2)  # a true division, so that far out the slope is exactly 0

    def asinh(self, a: Value) -> Value:
        size, huge = abs(a), abs(a) > 1e9  # there a*a could overflow, and asinh(a) is log(2a)
        excess = huge.call("where", 0, self._over(a * a, 1 + (1 + a * a).call("sqrt")))
        return ((size + excess).call("log1p") + huge.call("where", _LN2, 0)).call("copysign", a)

    def atan(self, a: Value) -> Value:
        size = abs(a)
        y = self._atan((size > 1).call("where", self._over(1, size), size))
        return (size > 1).call("where", math.pi / 2 - y, y).call("copysign", a)

    def erf(self, a: Value) -> Value:
        size = abs(a).call("min", _ERF_IS_ONE)
        return (size * self._log_erfc_over_a(size)).call("expm1").call("copysign", a)


def _clamp(a: Value, low: float, high: float) -> Value:
    return a.call("max", low).call("min", high)
