"""Train each function several times, and keep its predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from actsearch.errors import InputError, unknown
from actsearch.records import VARIATIONS
from actsearch.search.agreement import Stability, agreement
from actsearch.search.contest import Rules
from actsearch.search.entries import Entries, enter, gather
from actsearch.search.statistics import MAX_SEEDS
from actsearch.search.study import Venue, conduct
from actsearch.space.expression import Expression
from actsearch.space.joins import check_widths, fixed
from actsearch.space.parser import parse

MAX_RUNS = 100


@dataclass(frozen=True)
class StabilityOptions(Entries):
    baseline: str = "relu"
    runs: int = 8
    vary: str = "both"
    ensembles: Sequence[int] = (1,)
    sweep: Mapping[str, Sequence[float]] = field(default_factory=dict)
    tolerance: float = 0.005  # the loss of quality that a verdict allows, in the score's units


def stability(options: StabilityOptions, venue: Venue) -> list[Stability]:
    """Empty if the venue declines to proceed."""
    sizes = sorted(set(options.ensembles))
    if options.vary not in VARIATIONS:
        raise unknown("variation", options.vary, VARIATIONS)
    if not 2 <= options.runs <= MAX_RUNS:
        raise InputError(f"a prediction difference needs 2 to {MAX_RUNS} runs")
    if not all(
        type(size) is int and 1 <= size * options.runs <= MAX_SEEDS for size in sizes or [0]
    ):
        raise InputError(f"an ensemble has 1 to {MAX_SEEDS // options.runs} members")
    if not 0 <= options.tolerance < float("inf"):
        raise InputError(f"the tolerance must be 0 or more, not {options.tolerance}")
    finalists, recipes, venue = gather(options, venue)
    entrants = enter(_swept(finalists, options.sweep), [parse(options.baseline)])
    # A sweep is for choosing, so it never sees the test split.
    split = "validation" if options.sweep else "test"
    tasks = {
        name: replace(task if options.sweep else task.tested(), predicting=True)
        for name, task in recipes.items()
    }
    seeds = dict.fromkeys(tasks, options.runs * sizes[-1])
    rules = Rules(entrants, tasks, seeds, options.seed, (), False, options.vary, options.runs)
    conclude = partial(agreement, split, options.runs, sizes, options.tolerance)
    return conduct("stability", rules, venue, conclude)


def _swept(functions: list[Expression], sweep: Mapping[str, Sequence[float]]) -> list[Expression]:
    for name, values in sweep.items():
        if not any(name in function.parameters for function in functions):
            raise InputError(f"no formula has a parameter {name} to sweep, as smelu(x, beta) has")
        swept = []
        for function in functions:
            starts = dict(zip(function.parameters, function.starts, strict=True))
            for value in values:
                check_widths(Expression(function.root, starts | {name: value}))
                swept.append(parse(fixed(function, {name: value}).text))
        functions = list(dict.fromkeys(swept))
    return functions
