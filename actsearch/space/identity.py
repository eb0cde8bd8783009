"""Decide whether two spellings compute the same function, by probing their values."""

from bisect import bisect_left, bisect_right
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from actsearch.space import probes
from actsearch.space.expression import Expression
from actsearch.space.lowering import value_program

VERSION = 1  # of everything here: stored fingerprints of another version are recomputed
FINGERPRINT_TOLERANCE = 1e-7

_WIDE = probes.both_signs(np.geomspace(1.013e-4, 1.013e3, 113))
_NEAR = probes.both_signs(np.geomspace(0.0917, 2.713, 6))
_WEIGHTS = np.sqrt(np.arange(2, 2 + 4 * len(_NEAR))).reshape(4, -1) / 100
_AROUND = np.array([0.47, 0.9, 0.999, 1.001, 1.1, 2.3])
_OVERFLOW_ZONE = 30


class Identity:
    """Compares equal to the identity of any spelling of the same function.

    Parameters count: Swish differs from SiLU, which it equals at the start. Their names and order
    do not count, nor does a parameter that has no effect.
    """

    def __init__(self, expression: Expression) -> None:
        self.expression = expression

    @cached_property
    def fingerprint(self) -> float:
        """An index: equal functions' lie within FINGERPRINT_TOLERANCE, and few others' do."""
        joint = probes.settings(self.expression.starts)[:4]
        return float((_squash(probes.table(self.expression, _NEAR, joint)) * _WEIGHTS).sum())

    @cached_property
    def _settings(self) -> NDArray:
        """Parameter probes, in an order that depends on what each parameter does."""
        starts = np.array(self.expression.starts)
        every = probes.settings(self.expression.starts)
        joint, singly = every[:4], probes.moved_singly(self.expression.starts)
        effects = {}
        for i in range(len(starts)):
            # A parameter may matter only once the others have moved.
            held = np.where(np.arange(len(starts)) == i, starts, joint)
            y = probes.table(self.expression, self._x, np.concatenate([joint, held, singly[i]]))
            if not (_agree(y[:4], y[4:8], self._x) and _agree(y[0], y[8:], self._x)):
                y = probes.table(self.expression, _NEAR, np.concatenate([singly[i], held[1:2]]))
                effects[i] = round(float((_squash(y) * _WEIGHTS).sum()), 6)
        order = sorted(effects, key=effects.__getitem__)
        apart = joint[1:].copy()
        apart[:, order] *= 1 + 0.137 * np.arange(len(order))
        return np.concatenate([joint, apart, *singly[order]])

    @cached_property
    def _x(self) -> NDArray:
        steps = value_program(self.expression).steps
        sizes = np.abs([step.leaf for step in steps if step.op == "number"] + [1.0])
        sizes = sizes[(sizes > 1e-30) & (sizes < 1e30)]
        # A constant marks a kink at itself, or, as a factor of x, at its reciprocal.
        around = np.outer(np.unique(np.concatenate([sizes, 1 / sizes])), _AROUND).ravel()
        return np.concatenate([_WIDE, probes.both_signs(around)])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity):
            return NotImplemented
        if self.expression == other.expression:
            return True
        if abs(self.fingerprint - other.fingerprint) > FINGERPRINT_TOLERANCE:
            return False
        if len(self._settings) != len(other._settings):
            return False
        x = np.union1d(self._x, other._x)
        mine, theirs = (probes.table(f.expression, x, f._settings) for f in (self, other))
        return _agree(mine, theirs, x)

    def __hash__(self) -> int:
        return 0  # equality has a tolerance, so no finer hash is safe; `FunctionIndex` scales


@lru_cache(maxsize=4096)
def identity(expression: Expression) -> Identity:
    return Identity(expression)


class FunctionIndex:
    """A set of functions in memory, each under the first spelling that was added."""

    def __init__(self) -> None:
        self._fingerprints: list[float] = []
        self._identities: list[Identity] = []

    def __len__(self) -> int:
        return len(self._identities)

    def add(self, expression: Expression) -> Expression:
        """The first spelling of the function, which is `expression` if the function is new."""
        if known := self.find(expression):
            return known
        new = identity(expression)
        place = bisect_left(self._fingerprints, new.fingerprint)
        self._fingerprints.insert(place, new.fingerprint)
        self._identities.insert(place, new)
        return expression

    def find(self, expression: Expression) -> Expression | None:
        new = identity(expression)
        start = bisect_left(self._fingerprints, new.fingerprint - FINGERPRINT_TOLERANCE)
        stop = bisect_right(self._fingerprints, new.fingerprint + FINGERPRINT_TOLERANCE)
        return next((f.expression for f in self._identities[start:stop] if f == new), None)


def _squash(y: NDArray) -> NDArray:
    return np.atan(np.asinh(np.where(np.isnan(y), 0.577, y)))


def _agree(a: NDArray, b: NDArray, x: NDArray) -> bool:
    with np.errstate(all="ignore"):
        # The absolute term allows for cancellation between terms of the size of x or 1.
        close = np.abs(a - b) <= 1e-8 * np.minimum(np.abs(a), np.abs(b)) + 1e-13 * (1 + np.abs(x))
    # Far out, NaN is inf/inf or inf - inf, which says nothing about the function.
    undefined = np.where(
        np.abs(x) > _OVERFLOW_ZONE, np.isnan(a) | np.isnan(b), np.isnan(a) & np.isnan(b)
    )
    return bool((close | (a == b) | undefined).all())
