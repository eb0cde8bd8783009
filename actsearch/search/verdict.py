"""From the trainings of a re-evaluation to its table."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from actsearch.search.statistics import Comparison, Record, compare, record

ACCURACY = "test_accuracy"


@dataclass(frozen=True)
class Entrant:
    """A function can be a finalist and a baseline at once; it never meets itself."""

    formula: str
    label: str  # a baseline's name, or else the formula
    finalist: bool
    baseline: bool


@dataclass(frozen=True)
class Result:
    """One function under one recipe. Scores are by seed, and None where it diverged."""

    entrant: Entrant
    recipe: str
    model: str  # recipes with the same model count once in the sign test
    validation: Sequence[float | None]
    test: Sequence[float | None]
    learning_rate: float | None = None
    init: str = ""
    resolution: float = 0.0
    metric: str = ACCURACY  # of `test`
    sign: int = 1  # makes a higher score a better one
    others: dict[str, float] = field(default_factory=dict)  # the medians of further test metrics
    signature: str = ""  # sacreBLEU's


@dataclass(frozen=True)
class Row:
    formula: str
    label: str
    finalist: bool
    baseline: bool
    recipe: str
    metric: str  # of all figures here
    median: float | None  # None if it is a divergence's, which only for accuracy has a score
    spread: float | None  # the standard deviation over seeds
    diverged: int
    against: str | None  # the best baseline
    verdict: str
    difference: float | None
    low: float | None
    high: float | None
    seeds_needed: int | None
    learning_rate: float | None
    init: str
    scores: list[float | None]
    across_models: list[Record] = field(default_factory=list)
    others: dict[str, float] = field(default_factory=dict)
    signature: str = ""


def judge(given: Sequence[Result]) -> list[Row]:
    results, rows = [_counted(result, given) for result in given], []
    for raw, result in zip(given, results, strict=True):
        entrant, scores, sign = result.entrant, result.test, result.sign
        rivals = [r for r in results if r.recipe == result.recipe and r.entrant.baseline]
        if entrant.finalist:
            rivals = [r for r in rivals if r is not result]
        # Chosen on validation data: the test split steers no choice.
        best = max(rivals, key=lambda r: statistics.fmean(r.validation), default=result)
        comparison = Comparison()
        if best is not result:
            family = sum(r.entrant.finalist == entrant.finalist for r in results)
            comparison = compare(scores, best.test, family, len(rivals), result.resolution)
        diverged = list(raw.test).count(None)
        defined = result.metric == ACCURACY or 2 * diverged < len(scores)
        rows.append(
            Row(
                **asdict(entrant),
                **asdict(comparison if sign > 0 else comparison.negated()),
                recipe=result.recipe,
                metric=result.metric,
                median=sign * statistics.median(scores) if defined else None,
                spread=statistics.stdev(scores) if defined and len(scores) > 1 else None,
                diverged=diverged,
                against=None if best is result else best.entrant.label,
                learning_rate=result.learning_rate,
                init=result.init,
                scores=list(raw.test),
                others=result.others,
                signature=result.signature,
                across_models=_across_models(entrant, results) if entrant.finalist else [],
            )
        )
    return rows


def _counted(result: Result, results: Sequence[Result]) -> Any:
    """With a number for every seed, of which the higher is the better.

    A diverged seed gets nothing right or, under another metric, the worst score of its recipe.
    """

    def signed(split: str) -> list[float]:
        seen = (s for r in results if r.recipe == result.recipe for s in getattr(r, split))
        worst = 0.0
        if result.metric != ACCURACY:
            worst = min((result.sign * s for s in seen if s is not None), default=0.0)
        return [worst if s is None else result.sign * s for s in getattr(result, split)]

    return replace(result, validation=signed("validation"), test=signed("test"))


def _across_models(entrant: Entrant, results: Sequence[Any]) -> list[Record]:
    medians: dict[Entrant, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for r in results:
        if r.entrant.baseline or r.entrant == entrant:
            # A tie is a small share of an accuracy's range, or else of the largest median.
            peers = (abs(statistics.median(o.test)) for o in results if o.model == r.model)
            scale = 1 if r.metric == ACCURACY else max(peers) or 1
            medians[r.entrant][r.model].append(statistics.median(r.test) / scale)
    mine = {model: statistics.median(values) for model, values in medians.pop(entrant).items()}
    return [
        record(rival.label, [mine[model] - statistics.median(theirs[model]) for model in mine])
        for rival, theirs in medians.items()
    ]
