"""Read what an objective returns."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from actsearch.errors import ActsearchError
from actsearch.evaluation import predictions
from actsearch.records import Diverged, Failed, Outcome, Scored

_SPLITS = {"validation": ("predictions", "labels"), "test": ("test_predictions", "test_labels")}
_ARRAYS = {name for names in _SPLITS.values() for name in names}


def outcome_of(result: Any, settings: Mapping[str, Any], cost: dict, artifacts: dict) -> Outcome:
    metric = settings.get("metric")
    named = result if isinstance(result, Mapping) else {metric or "score": result}
    numbers = {str(name): _number(value) for name, value in named.items() if name not in _ARRAYS}
    metric = metric or (next(iter(numbers)) if len(numbers) == 1 else "score")
    if metric not in numbers:
        return Failed(f"the objective returned {list(numbers)}: choose one as the metric")
    if (score := numbers[metric]) is None:
        return Failed(f"the objective returned {named[metric]!r:.80}, which is not a number")
    metrics = cost | {
        k: v if math.isfinite(v) else None for k, v in numbers.items() if v is not None
    }
    if not math.isfinite(score):
        return Diverged(f"the {metric} was {score}", metrics)
    if settings.get("predicting"):
        if "predictions" not in named:
            return Failed('to compare runs, the objective must return a dict with "predictions"')
        given = {k: (named[p], named.get(y)) for k, (p, y) in _SPLITS.items() if p in named}
        try:
            splits = {split: _checked(*pair) for split, pair in given.items()}
            artifacts = artifacts | {"predictions": predictions.pack(splits)}
        except (ActsearchError, TypeError, ValueError) as error:
            return Failed(f"the objective's predictions: {error}")
    return Scored(score, metrics, (), artifacts)


def _checked(predicted: Any, labels: Any) -> tuple[NDArray, NDArray | None]:
    rows = _array(predicted)
    rows = rows.reshape(-1, 1) if rows.ndim == 1 else rows
    rows = np.hstack([1 - rows, rows]) if rows.shape[1:] == (1,) else rows
    if rows.ndim != 2 or not rows.size or (rows < 0).any() or (abs(rows.sum(1) - 1) > 0.02).any():
        raise ValueError(
            "give probabilities: a row for each example, or one for its positive class"
        )
    if labels is None:
        return rows, None
    labels = _array(labels).reshape(-1)
    if len(labels) != len(rows) or not np.isin(labels, range(rows.shape[1])).all():
        raise ValueError(f"they need {len(rows):,} labels from 0 to {rows.shape[1] - 1}")
    return rows, labels.astype(int)


def _array(values: Any) -> NDArray:
    plain = values.detach().cpu().double() if isinstance(values, torch.Tensor) else values
    return np.asarray(plain, float)


def _number(value: Any) -> float | None:
    try:
        plain = value.item() if isinstance(value, torch.Tensor | np.ndarray) else value
        return None if isinstance(plain, str | bytes) else float(plain)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return None
