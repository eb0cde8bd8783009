"""How well a cheap recipe predicts a costly one, and how large the noise between seeds is."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import stats

from actsearch.controller.enumeration import Random
from actsearch.controller.protocol import Brief
from actsearch.errors import InputError
from actsearch.evaluation.recipes import DEFAULT_RECIPE, load_settings
from actsearch.evaluation.settings import Settings
from actsearch.search.contest import Cell, Rules
from actsearch.search.study import Venue, conduct
from actsearch.search.verdict import Entrant
from actsearch.space.expression import Expression
from actsearch.space.grammar import UnitSpace
from actsearch.space.identity import FunctionIndex
from actsearch.space.mirror import upright
from actsearch.space.screen import screen

COST_FACTOR = 10
_FEWEST = 3


@dataclass(frozen=True)
class CalibrationOptions:
    formulas: Sequence[Expression] = ()  # none means a random sample
    functions: int = 40
    units: int = 1
    recipes: Sequence[str] = ()  # the cheap one, and the costly one unless that is just longer
    steps: int | None = None  # of the cheap recipe
    seeds: int = 2  # likewise
    seed: int = 0


@dataclass(frozen=True)
class Sample:
    formula: str
    cheap: list[float | None]  # validation accuracy by seed; None where it diverged
    costly: float | None


@dataclass(frozen=True)
class Calibration:
    """Rank correlations of single seeds, as a search sees them. None is undefined."""

    cheap: str
    costly: str
    spearman: float | None  # with a divergence ranked last
    spearman_scored: float | None  # among the functions that scored under both recipes
    spearman_better_half: float | None  # by the costly recipe
    spearman_seeds: float | None  # between two seeds of the cheap recipe
    noise: float | None  # the median function's standard deviation over those seeds
    functions: list[Sample]


def calibrate(options: CalibrationOptions, venue: Venue) -> Calibration | None:
    recipes, index = _recipes(options), FunctionIndex()
    functions = dict.fromkeys(map(index.add, options.formulas or _sample(options)))
    if len(functions) < _FEWEST:
        raise InputError(f"a ranking needs at least {_FEWEST} different functions")
    entrants = [Entrant(f.text, f.text, finalist=True, baseline=False) for f in functions]
    seeds = dict(zip(recipes, (options.seeds, 1), strict=True))
    rules = Rules(entrants, recipes, seeds, options.seed, verdict=False)
    samples = conduct("calibration", rules, venue, _samples)
    first, second = recipes
    return summarize(first, second, samples) if samples else None


def _samples(cells: list[Cell]) -> list[Sample]:
    return [
        Sample(cheap.entrant.formula, [a.score for a in cheap.answers], costly.answers[0].score)
        for cheap, costly in zip(cells[::2], cells[1::2], strict=True)
    ]


def summarize(cheap: str, costly: str, samples: list[Sample]) -> Calibration:
    samples = sorted(samples, key=lambda sample: -(sample.costly or 0))
    pairs = [(sample.cheap[0], sample.costly) for sample in samples]
    repeated = [sample.cheap for sample in samples if len(sample.cheap) > 1]
    steady = [[score for score in scores if score is not None] for scores in repeated]
    deviations = [statistics.stdev(scores) for scores in steady if len(scores) > 1]
    return Calibration(
        cheap,
        costly,
        spearman=_spearman(pairs),
        spearman_scored=_spearman([pair for pair in pairs if None not in pair]),
        spearman_better_half=_spearman(pairs[: len(pairs) // 2]),
        spearman_seeds=_spearman([(scores[0], scores[1]) for scores in repeated]),
        noise=statistics.median(deviations) if deviations else None,
        functions=samples,
    )


def _spearman(pairs: Sequence[tuple[float | None, float | None]]) -> float | None:
    columns = [[score or 0.0 for score in column] for column in zip(*pairs, strict=True)]
    if len(pairs) < _FEWEST or any(len(set(column)) == 1 for column in columns):
        return None
    return float(stats.spearmanr(*columns).statistic)


def _recipes(options: CalibrationOptions) -> dict[str, Settings]:
    cheap, *costly = options.recipes or [DEFAULT_RECIPE]
    if len(costly) > 1 or cheap in costly:
        raise InputError("give --recipe at most twice: the cheap recipe, then another, costly one")
    settings = load_settings(cheap, options.steps)
    if costly:
        return {cheap: settings, costly[0]: load_settings(costly[0])}
    steps = COST_FACTOR * settings.steps
    return {cheap: settings, f"{cheap} for {steps:,} steps": load_settings(cheap, steps)}


def _sample(options: CalibrationOptions) -> list[Expression]:
    draws, index = Random(Brief(UnitSpace(options.units), options.seed)), FunctionIndex()
    found: dict[Expression, None] = {}
    while len(found) < options.functions:  # every space has more than the option allows
        [proposal] = draws.propose(1)
        if screen(proposal.expression) is None:
            found[index.add(upright(proposal.expression))] = None
    return list(found)
