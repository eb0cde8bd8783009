"""Re-evaluate finalists and baselines on fresh seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from actsearch.errors import InputError
from actsearch.evaluation.builtin import BuiltIn
from actsearch.evaluation.settings import Settings
from actsearch.search.contest import Cell, Rules
from actsearch.search.entries import Entries, enter, gather
from actsearch.search.study import Venue, conduct
from actsearch.search.verdict import Result, Row, judge
from actsearch.space.named import BASELINES
from actsearch.space.parser import parse

_UNSHOWN = ("test_resolution", "test_loss")


@dataclass(frozen=True)
class ReevaluationOptions(Entries):
    baselines: Sequence[str] = ()  # none means the paper's
    seeds: int = 5
    rates: Sequence[float] = ()


def reevaluate(options: ReevaluationOptions, venue: Venue) -> list[Row]:
    """Empty if the venue declines to proceed."""
    finalists, recipes, venue = gather(options, venue)
    entrants = enter(finalists, [*map(parse, options.baselines or BASELINES)])
    rates = sorted({Settings().changed({"learning_rate": r}).learning_rate for r in options.rates})
    if rates and any(task.tuning[0] is None for task in recipes.values()):
        raise InputError("to choose among rates, the objective needs a setting named learning_rate")
    rules = Rules(entrants, recipes, dict.fromkeys(recipes, options.seeds), options.seed, rates)
    return conduct("reevaluation", rules, venue, lambda cells: judge([*map(_result, cells)]))


def _result(cell: Cell) -> Result:
    answers, task = cell.answers, cell.settings
    validation = [answer.score for answer in answers]
    # An objective may have no test split; then fresh seeds on its own metric decide.
    name = task.test_name
    tested = any(name in answer.metrics for answer in answers) or isinstance(task, BuiltIn)
    others: dict[str, list[float]] = {}
    for key, value in (item for answer in answers for item in answer.metrics.items()):
        if key.startswith("test_") and key not in (name, *_UNSHOWN) and value is not None:
            others.setdefault(key, []).append(value)
    return Result(
        cell.entrant,
        cell.recipe,
        task.architecture,
        validation,
        [answer.metrics.get(name) for answer in answers] if tested else validation,
        *task.tuning,
        max(answer.metrics.get("test_resolution") or 0 for answer in answers),
        name if tested else task.score_name,
        task.recipe().sign,
        {key: median(values) for key, values in others.items()},
        max(answer.artifacts.get("signature", "") for answer in answers),
    )
