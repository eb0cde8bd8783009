"""From the predictions of repeated runs to a table of their differences, with verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from actsearch.errors import InputError
from actsearch.evaluation import predictions
from actsearch.search.contest import Cell
from actsearch.search.statistics import compare, jackknife


@dataclass(frozen=True)
class Stability:
    """A function that diverged in any run has no figures."""

    formula: str
    label: str
    recipe: str
    ensemble: int
    split: str
    metric: str  # of `score`
    against: str | None  # the baseline; None for the baseline itself
    verdict: str = "no evidence"
    reason: str = ""
    score: float | None = None
    loss: float | None = None  # where there are labels
    auc: float | None = None  # likewise, for a binary task
    delta1: float | None = None
    delta2: float | None = None
    relative_delta1: float | None = None
    relative_positive: float | None = None  # for a binary task
    disagreement: float | None = None
    change: float | None = None  # in the deciding difference, as a share of the baseline's
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # by figure, at 95%
    learned: list[list[str]] = field(default_factory=list)  # by towers: each run's formulas


Samples = dict[str, NDArray]  # for each figure, a value or a jackknife pseudo-value for each run


def agreement(
    split: str, runs: int, sizes: Sequence[int], tolerance: float, cells: Sequence[Cell]
) -> list[Stability]:
    found = {(cell, size): _measured(cell, split, runs, size) for size in sizes for cell in cells}
    rows, family = [], sum(not cell.entrant.baseline for cell, _ in found)
    for (cell, size), (row, samples) in found.items():
        [baseline] = (c for c in cells if c.entrant.baseline and c.recipe == cell.recipe)
        if cell is not baseline:
            row, (rival, theirs) = (
                replace(row, against=baseline.entrant.label),
                found[baseline, size],
            )
            if row.reason or rival.reason:
                reason = row.reason or f"{rival.label} {rival.reason}"
                row = replace(row, reason=reason, verdict=row.verdict if rival.reason else "worse")
            else:
                row = _judged(row, samples, theirs, cell.settings.recipe().sign, family, tolerance)
        rows.append(row)
    return rows


def _measured(cell: Cell, split: str, runs: int, size: int) -> tuple[Stability, Samples]:
    answers, task = cell.answers[: runs * size], cell.settings
    scored = [answer for answer in answers if answer.score is not None]
    tested = (split in a.artifacts["predictions"] and task.test_name in a.metrics for a in scored)
    split = split if all(tested) else "validation"  # an objective may have no test split
    entrant = cell.entrant.formula, cell.entrant.label
    row = Stability(*entrant, cell.recipe, size, split, task.score_name, None)
    if lost := len(answers) - len(scored):
        return replace(row, reason=f"diverged in {lost} of {len(answers)} trainings"), {}

    members, labels = predictions.unpack([answer.artifacts for answer in answers], split)
    stacked = members.reshape(size, runs, *members.shape[1:]).mean(0)
    samples = jackknife(predictions.differences, stacked)
    if labels is not None:
        qualities = [predictions.quality(run, labels) for run in stacked]
        samples |= {k: np.array([q[k] for q in qualities], float) for k in qualities[0]}
    if size == 1:
        scores = [a.metrics[task.test_name] if split == "test" else a.score for a in answers]
        samples["score"] = np.array(scores, float)
    elif (name := task.test_name.removeprefix("test_")) in samples:
        samples["score"] = samples[name]
    else:
        raise InputError("an ensemble's score needs labels, and the metric accuracy, loss or auc")

    shown = {k: v for k, v in samples.items() if k != "accuracy" and np.isfinite(v).all()}
    alone = {name: compare(values, np.zeros(runs)) for name, values in shown.items()}
    figures: dict = {name: c.difference for name, c in alone.items()}
    intervals = {k: (c.low, c.high) for k, c in alone.items() if c.low and c.high and runs > 2}
    collapsed = any(predictions.is_collapsed(run, labels) for run in stacked)
    return replace(
        row,
        **figures,
        intervals=intervals,
        reason="learned nothing" * collapsed,
        learned=[a.artifacts["formulas"] for a in answers if "formulas" in a.artifacts],
    ), samples


def _judged(
    row: Stability, mine: Samples, theirs: Samples, sign: int, family: int, tolerance: float
) -> Stability:
    name = "relative_positive" if "relative_positive" in mine else "delta1"
    steadier = compare(theirs[name], mine[name], family)
    kept = compare(sign * mine["score"] + tolerance, sign * theirs["score"], family)
    base = float(theirs[name].mean())
    row = replace(row, change=float(mine[name].mean()) / base - 1 if base > 1e-12 else None)
    if len(mine[name]) < 3:
        return replace(row, reason="an interval needs 3 runs; use 8")
    if row.change is not None and steadier.low is not None and steadier.high is not None:
        row.intervals["change"] = -steadier.high / base, -steadier.low / base
    if kept.verdict == "worse":
        return replace(row, verdict="worse", reason="loses quality")
    if steadier.verdict == "worse":
        return replace(row, verdict="worse", reason="differs more")
    if steadier.verdict == "better" and kept.verdict != "better":
        return replace(row, reason="differs less, but may lose quality")
    return replace(row, verdict=steadier.verdict)
