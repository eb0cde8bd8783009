"""What a function does to typical pre-activations, as numbers that a surrogate can learn from."""

from collections import OrderedDict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from actsearch.space import probes
from actsearch.space.expression import Expression
from actsearch.space.lowering import value_program
from actsearch.space.parser import parse
from actsearch.space.primitives import NUMPY

_X = probes.both_signs(np.linspace(0.031, 4.531, 46))
_WEIGHTS = np.exp(-(_X**2) / 2) / np.exp(-(_X**2) / 2).sum()  # a normal input
_FAR = probes.both_signs(np.array([6.1, 12.3]))
_CLOSE = probes.both_signs(np.array([1.3e-3]))
_STEP = 1e-5
_POINTS = np.concatenate([_X, _X + _STEP, _X - _STEP, _FAR, _CLOSE])
_HERMITE = np.stack(
    [special.eval_hermitenorm(n, _X) / special.factorial(n) ** 0.5 for n in range(5)]
)
_LANDMARKS = np.searchsorted(_X, [-2.5, -1.0, -0.3, 0.3, 1.0, 2.5])
_SHAPE = np.searchsorted(_X, np.linspace(-2.6, 2.6, 12))
_KEY = np.sqrt(np.arange(2, 2 + 2 * len(_X))).reshape(2, -1) / 100
_BLOCKS = 4
_SAMPLES = special.ndtri((np.arange(96) + 0.5) / 96)
_BRANCHES = [np.random.default_rng(block).permutation(_SAMPLES) for block in range(_BLOCKS)]
_TINY = 1e-9
_MAX_KNOWN = 16_384


@dataclass(frozen=True)
class Behaviour:
    key: int  # the same for spellings of one function, but for rounding
    features: NDArray[np.float32]  # all finite
    shape: NDArray[np.float32]  # standardised values; near-copies of a function lie close


_KNOWN: OrderedDict[tuple[str, bool], Behaviour] = OrderedDict()  # by text, which spares a parse


def behaviour(function: str | Expression, symmetric: bool) -> Behaviour:
    """A function and its mirror are oriented alike; unless `symmetric`, a feature tells which."""
    key = str(function), symmetric
    if not (known := _KNOWN.pop(key, None)):
        known = _measure(parse(function) if isinstance(function, str) else function, symmetric)
    _KNOWN[key] = known
    if len(_KNOWN) > _MAX_KNOWN:
        _KNOWN.popitem(last=False)
    return known


def _measure(expression: Expression, symmetric: bool) -> Behaviour:
    program, names = value_program(expression), expression.parameters
    settings = probes.settings(expression.starts)[:2].T[:, :, None]  # at the start, and moved

    def run(x: NDArray, parameters: NDArray) -> NDArray:
        inputs = {"x": x, **dict(zip(names, parameters, strict=True))}
        return program.run(inputs, NUMPY, np.float64)["y"] + 0 * x

    with np.errstate(all="ignore"):
        x = np.stack([_POINTS, -_POINTS])[:, None].repeat(2, 1)  # [side, setting, point]
        sides = run(x, settings) * [[[1]], [[-1]]]
        sign = _side(sides[0, :, : len(_X)])
        values = sides[int(sign < 0)]
        features, shape = _moments(values)
        signal, gain = _BRANCHES[0], 1.0
        for block in range(1, _BLOCKS):  # residual blocks, as in x = f(x + a normalised branch)
            z = signal + _BRANCHES[block]
            signal, nudged = sign * run(sign * np.stack([z, z + _STEP]), settings[:, 0])
            gain = gain * ((nudged - signal) / _STEP) ** 2
        deep = np.log(np.array([signal.std(), np.abs(signal).max(), np.mean(gain)]) + _TINY)
        flipped = sign < 0 and not symmetric
        key = (_squash(values[:, : len(_X)]) * _KEY).sum() + 1000 * flipped
        described = _squash([*features, *deep, deep[2] - 2 * deep[0], len(names), flipped])
    return Behaviour(round(key * 1e8), described.astype(np.float32), shape.astype(np.float32))


def _side(rows: NDArray) -> int:
    """1 for a function that is livelier, or else higher, right of 0 than its mirror."""
    for y in rows:
        rises = np.abs(np.diff(y))
        for lead in (rises[len(y) // 2 :].sum() - rises[: len(y) // 2 - 1].sum(), y.sum()):
            if abs(lead) > _TINY * np.abs(y).sum():
                return 1 if lead > 0 else -1
    return 1


def _moments(values: NDArray) -> tuple[list[float], NDArray]:
    y, above, below = values[0, : 3 * len(_X)].reshape(3, -1)
    far, close = np.split(values[0, 3 * len(_X) :], [len(_FAR)])
    slope, bend = (above - below) / (2 * _STEP), np.diff(y, 2) / (_X[1] - _X[0]) ** 2
    mean = _WEIGHTS @ y
    spread = np.sqrt(_WEIGHTS @ (y - mean) ** 2) + _TINY
    standard = (y - mean) / spread
    hermite = _HERMITE[1:] @ (_WEIGHTS * standard)  # linear, quadratic, cubic and quartic shares
    gain = _WEIGHTS @ slope**2
    sizes = [
        spread,
        gain,
        gain / spread**2,  # the factor by which a normalised layer inflates gradients
        1 - hermite[0] ** 2,
        1 - hermite[0] ** 2 - hermite[1] ** 2,
        _WEIGHTS[1:-1] @ bend**2 / spread**2,
        _WEIGHTS @ standard**4,
        _WEIGHTS @ (values[1, : len(_X)] - y) ** 2 / spread**2,  # what the parameters can do
        np.abs(far).max(),
        np.abs(far - mean).max() / spread,
        np.abs(close - mean).max() / spread,
    ]
    features = [
        *np.log(np.abs(sizes) + 1e-4),
        mean,
        abs(mean) / spread,
        _WEIGHTS @ slope,
        *hermite[:3],
        *np.abs(hermite[:3]),
        _WEIGHTS @ (np.abs(slope) < 0.05 * spread),  # how often it is flat
        *(slope[_LANDMARKS] / spread),
    ]
    return features, _squash([*standard[_SHAPE], mean, np.log(spread)])


def _squash(values: NDArray | list) -> NDArray:
    return np.asinh(np.nan_to_num(np.asarray(values, float), nan=1e6).clip(-1e6, 1e6))
