"""Verdicts from paired seeds, and the paper's sign test across models."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

ALPHA = 0.05  # for a whole table; half of it for a false `better`, and half for a false `worse`
POWER = 0.8
MAX_SEEDS = 999
TIE = 0.0005  # what the paper's tables, at one decimal of a percent, cannot tell apart


@dataclass(frozen=True)
class Comparison:
    verdict: str = "no evidence"
    difference: float | None = None  # the mean over seeds
    low: float | None = None
    high: float | None = None
    seeds_needed: int | None = None  # to decide, if the difference seen is the true one

    def negated(self) -> "Comparison":
        """The same verdict, in the units of a score that is to be low."""
        difference, low, high = (v and -v for v in (self.difference, self.high, self.low))
        return Comparison(self.verdict, difference, low, high, self.seeds_needed)


@dataclass(frozen=True)
class Record:
    baseline: str
    wins: int
    ties: int
    losses: int
    p: float


def compare(
    scores: Sequence[float] | NDArray,
    baseline: Sequence[float] | NDArray,
    comparisons: int = 1,
    baselines: int = 1,
    resolution: float = 0.0,
) -> Comparison:
    """A paired t interval, Bonferroni-corrected for the number of `comparisons`.

    The baseline was picked as the best of `baselines`, which flatters it, so the bound that says
    `worse` is corrected for that too. `resolution` is the smallest step of a score: differences
    that happen to be equal do not show that there is no noise.
    """
    differences = np.subtract(scores, baseline)
    seeds, mean = len(differences), float(differences.mean())
    if seeds < 2:
        return Comparison(difference=mean)
    deviation = max(float(differences.std(ddof=1)), resolution / 2, 1e-12)
    tails = ALPHA / 2 / comparisons / np.array([1, baselines])
    below, above = stats.t.isf(tails, seeds - 1) * deviation / np.sqrt(seeds)
    low, high = mean - float(below), mean + float(above)
    if low > 0 or high < 0:
        return Comparison("better" if low > 0 else "worse", mean, low, high)
    needed = _seeds_needed(abs(mean) / deviation, tails[int(mean < 0)], seeds)
    return Comparison("no evidence", mean, low, high, needed)


def jackknife(measure: Callable[[NDArray], dict[str, float]], runs: NDArray) -> dict[str, NDArray]:
    """For figures that all runs make together: a value for each run, to treat as a sample.

    Their mean is the figure, and their standard error is the jackknife's.
    """
    whole, count = measure(runs), len(runs)
    parts = [measure(np.delete(runs, i, 0)) if count > 2 else whole for i in range(count)]
    left = {name: np.array([part[name] for part in parts]) for name in whole}
    return {name: whole[name] + (count - 1) * (v.mean() - v) for name, v in left.items()}


def _seeds_needed(effect: float, tail: float, had: int) -> int | None:
    def powerful(seeds: int) -> bool:
        power = stats.nct.sf(stats.t.isf(tail, seeds - 1), seeds - 1, effect * seeds**0.5)
        return not power < POWER  # far in its tail, where the power is 1, SciPy can give NaN

    choices = range(had + 1, MAX_SEEDS + 1)
    index = bisect_left(choices, True, key=powerful)
    return choices[index] if index < len(choices) else None


def sign_test(wins: int, losses: int) -> float:
    """One-sided, with ties dropped."""
    if not wins + losses:
        return 1.0
    return float(stats.binomtest(wins, wins + losses, alternative="greater").pvalue)


def record(baseline: str, differences: Sequence[float]) -> Record:
    """`differences` has one entry for each type of model."""
    wins, losses = sum(d >= TIE for d in differences), sum(d <= -TIE for d in differences)
    return Record(baseline, wins, len(differences) - wins - losses, losses, sign_test(wins, losses))
