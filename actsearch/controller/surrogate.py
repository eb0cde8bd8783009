"""Predict a function's standing from its behaviour, with extremely randomised trees."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.tree import ExtraTreeRegressor

TREES = 32
_FEATURES_PER_SPLIT = 0.5
_EMPHASIS = 2  # a power of the standing, so that the trees spend their splits on the best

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


def predict(
    known: NDArray, standing: NDArray, unknown: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """The mean and the spread over the trees, for each row of `unknown` features."""
    state, target = np.random.RandomState(rng.integers(2**32)), standing**_EMPHASIS
    # Tree by tree: at this size, a forest's checks and dispatch cost ten times the fitting.
    with sklearn.config_context(skip_parameter_validation=True):
        trees = (
            ExtraTreeRegressor(max_features=_FEATURES_PER_SPLIT, random_state=state)
            .fit(known, target, check_input=False)
            .predict(unknown, check_input=False)
            for _ in range(TREES)
        )
        votes = np.stack(list(trees))
    return votes.mean(0), votes.std(0)


def _number(score: float | None) -> float:
    return -math.inf if score is None else score
