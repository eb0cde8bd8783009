"""Predict a function's standing from its behaviour, with a Gaussian process."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

_NOISE = 0.02
_EMPHASIS = 2  # a power of the standing, so that differences among the best count most

Scores = Mapping[str, float | None]  # by stage, as JSON writes it


def standings(results: Sequence[Scores]) -> NDArray:
    """From 0 for a divergence to 1 for the best, though scores compare only within a stage.

    A function gets its rank in its first stage. Those that go on trade their standings among
    themselves, in the order of the longer training.
    """
    standing = np.full(len(results), np.nan)
    for stage in sorted({stage for scores in results for stage in scores}, key=int):
        members = np.array([i for i, scores in enumerate(results) if stage in scores])
        scores = np.array([_number(results[i][stage]) for i in members])
        ranks = np.searchsorted(np.sort(scores), scores, side="right") / len(members)
        held = np.sort(np.where(np.isnan(standing[members]), ranks, standing[members]))
        standing[members] = held[np.round(ranks * len(members)).astype(int) - 1]
        standing[members[np.isinf(scores)]] = 0
    return standing


@ThreadpoolController().wrap(limits=1, user_api="blas")  # the cores are the workers'
def predict(known: NDArray, standing: NDArray, unknown: NDArray) -> tuple[NDArray, NDArray]:
    """The mean and the spread, for each row of `unknown` features. Far from all, the mean is 0."""

    def kernel(a: NDArray, b: NDArray) -> NDArray:
        return np.exp(-cdist(a, b, "cityblock") / known.shape[1])

    target = standing**_EMPHASIS
    factor = linalg.cholesky(kernel(known, known) + _NOISE * np.eye(len(known)), lower=True)
    solved = linalg.solve_triangular(factor, np.c_[target, kernel(known, unknown)], lower=True)
    weights, links = solved[:, 0], solved[:, 1:]
    return weights @ links, target.std() * np.sqrt(np.maximum(1 - (links**2).sum(0), 0))


def _number(score: float | None) -> float:
    return -math.inf if score is None else score
