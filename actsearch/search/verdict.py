"""From the trainings of a re-evaluation to its table."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from actsearch.search.statistics import Comparison, Record, compare, record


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
    learning_rate: float = 0.0
    init: str = ""
    resolution: float = 0.0


@dataclass(frozen=True)
class Row:
    formula: str
    label: str
    finalist: bool
    baseline: bool
    recipe: str
    median: float  # of test accuracy, like all figures here
    spread: float | None  # the standard deviation over seeds
    diverged: int
    against: str | None  # the best baseline
    verdict: str
    difference: float | None
    low: float | None
    high: float | None
    seeds_needed: int | None
    learning_rate: float
    init: str
    scores: list[float | None]
    across_models: list[Record] = field(default_factory=list)


def judge(results: Sequence[Result]) -> list[Row]:
    rows = []
    for result in results:
        entrant, scores = result.entrant, _counted(result.test)
        rivals = [r for r in results if r.recipe == result.recipe and r.entrant.baseline]
        if entrant.finalist:
            rivals = [r for r in rivals if r is not result]
        # Chosen on validation data: the test split steers no choice.
        best = max(rivals, key=lambda r: statistics.fmean(_counted(r.validation)), default=result)
        comparison = Comparison()
        if best is not result:
            family = sum(r.entrant.finalist == entrant.finalist for r in results)
            comparison = compare(
                scores, _counted(best.test), family, len(rivals), result.resolution
            )
        rows.append(
            Row(
                **asdict(entrant),
                **asdict(comparison),
                recipe=result.recipe,
                median=statistics.median(scores),
                spread=statistics.stdev(scores) if len(scores) > 1 else None,
                diverged=list(result.test).count(None),
                against=None if best is result else best.entrant.label,
                learning_rate=result.learning_rate,
                init=result.init,
                scores=list(result.test),
                across_models=_across_models(entrant, results) if entrant.finalist else [],
            )
        )
    return rows


def _counted(scores: Sequence[float | None]) -> list[float]:
    return [score or 0.0 for score in scores]  # a diverged seed gets nothing right


def _across_models(entrant: Entrant, results: Sequence[Result]) -> list[Record]:
    medians: dict[Entrant, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for r in results:
        if r.entrant.baseline or r.entrant == entrant:
            medians[r.entrant][r.model].append(statistics.median(_counted(r.test)))
    mine = {model: statistics.median(values) for model, values in medians.pop(entrant).items()}
    return [
        record(rival.label, [mine[model] - statistics.median(theirs[model]) for model in mine])
        for rival, theirs in medians.items()
    ]
