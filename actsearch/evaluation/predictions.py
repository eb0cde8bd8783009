"""Per-example predictions: how good they are, and how much they differ between trainings.

Probabilities are [examples, classes], and those of several trainings are stacked in front.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actsearch.errors import ActsearchError

MAX_VALUES = 20_000_000
_TINY = 1e-30
_CHANCE_AUC = 0.55
_RARE = 0.2  # with fewer positives than this, a sound model may never predict one


def pack(splits: Mapping[str, tuple[NDArray, NDArray | None]]) -> dict[str, list[str]]:
    """The artifact `predictions`: each split's probabilities, and its labels if they are known."""

    def text(array: NDArray) -> str:
        if array.size > MAX_VALUES:
            raise ActsearchError(f"predictions may hold at most {MAX_VALUES:,} values")
        np.save(buffer := io.BytesIO(), array.astype("<f4" if array.ndim == 2 else "<i4"))
        return base64.b64encode(buffer.getvalue()).decode()

    return {name: [text(a) for a in pair if a is not None] for name, pair in splits.items()}


def unpack(artifacts: Sequence[Mapping[str, Any]], split: str) -> tuple[NDArray, Any]:
    """The stacked probabilities of several trainings, and their labels or None."""

    def array(text: str) -> NDArray:
        return np.load(io.BytesIO(base64.b64decode(text)))

    packed = [own["predictions"][split] for own in artifacts]
    runs, labels = [array(texts[0]) for texts in packed], {tuple(texts[1:]) for texts in packed}
    if len({run.shape for run in runs}) > 1 or len(labels) > 1:
        raise ActsearchError("every training must predict the same examples, in the same order")
    return np.stack(runs), next(map(array, labels.pop()), None)


def quality(probabilities: NDArray, labels: NDArray) -> dict[str, float | None]:
    """An example whose prediction is not finite is wrong."""
    own = probabilities[np.arange(len(labels)), labels].astype(float)
    right = np.isfinite(own) & (probabilities.argmax(1) == labels)
    loss = -np.log(own + _TINY).mean()
    found = {"accuracy": float(right.mean()), "loss": float(loss) if np.isfinite(loss) else None}
    if probabilities.shape[1] == 2 and 0 < labels.sum() < len(labels):
        positive = np.where(np.isfinite(own), probabilities[:, 1], 1 - labels)
        negatives, positives = np.sort(positive[labels == 0]), positive[labels == 1]
        below = np.searchsorted(negatives, positives) + negatives.searchsorted(positives, "right")
        found["auc"] = float(below.mean() / 2 / len(negatives))  # a tie counts half
    return found


def differences(runs: NDArray) -> dict[str, float]:
    runs = _finite(runs)
    mean, top = runs.mean(0, dtype=float), runs.argmax(2)
    apart = np.abs(runs - mean)
    relative = (apart / (mean + _TINY)).mean((0, 1))
    return {
        "delta1": float(apart.sum(2).mean()),
        "delta2": float(np.linalg.norm(apart, axis=2).mean()),
        "relative_delta1": float(relative.sum()),
        "disagreement": float(np.mean([(a != b).mean() for a, b in combinations(top, 2)])),
    } | ({"relative_positive": float(relative[1])} if runs.shape[2] == 2 else {})


def spread(runs: NDArray) -> float:
    """The mean L1 distance of an example's prediction from that for all examples."""
    mean = _finite(runs).mean(0, dtype=float)
    return float(np.abs(mean - mean.mean(0)).sum(1).mean())


def is_collapsed(probabilities: NDArray, labels: NDArray | None) -> bool:
    """Whether a model has learned nothing. Such models agree perfectly."""
    share = np.bincount(_finite(probabilities).argmax(1)).max() / len(probabilities)
    binary = probabilities.shape[1] == 2
    if labels is None:
        return spread(probabilities[None]) < 1e-3 or (share == 1 and not binary)
    found, commonest = quality(probabilities, labels), np.bincount(labels).max() / len(labels)
    if binary and commonest > 1 - _RARE:
        return (found.get("auc") or 0) < _CHANCE_AUC
    return share == 1 or (found["accuracy"] or 0) <= commonest


def _finite(probabilities: NDArray) -> NDArray:
    return np.nan_to_num(probabilities, nan=1 / probabilities.shape[-1])
