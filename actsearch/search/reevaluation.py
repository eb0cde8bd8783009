"""Set up a re-evaluation: who enters, and under which recipes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from actsearch.db.database import is_new
from actsearch.errors import InputError
from actsearch.evaluation.recipes import Wish, resolve, stored_task
from actsearch.evaluation.settings import Settings
from actsearch.evaluation.task import Task
from actsearch.search import results
from actsearch.search.contest import Cell, Rules
from actsearch.search.resources import with_data
from actsearch.search.study import Venue, conduct
from actsearch.search.verdict import Entrant, Result, Row, judge
from actsearch.space.expression import Expression
from actsearch.space.identity import FunctionIndex
from actsearch.space.named import BASELINES
from actsearch.space.parser import parse

DEFAULT_TOP = 5


@dataclass(frozen=True)
class ReevaluationOptions:
    formulas: Sequence[str] = ()
    search: str | None = None
    top: int | None = None
    baselines: Sequence[str] = ()  # none means the paper's
    recipes: Sequence[str] = ()  # none means the wish's, or else the search's
    wish: Wish = field(default_factory=Wish)
    seeds: int = 5
    seed: int = 0
    rates: Sequence[float] = ()


def reevaluate(options: ReevaluationOptions, venue: Venue) -> list[Row]:
    """Empty if the venue declines to proceed."""
    finalists, baselines = [*map(parse, options.formulas)], [*map(parse, options.baselines)]
    searched: dict[str, Any] = {}
    if options.search or options.top or not finalists:
        if not (options.search or options.top) and is_new(venue.database):
            raise InputError("name the formulas to re-evaluate, or a --file of them, or a --search")
        best, searched = results.finalists(
            venue.database, options.search, options.top or DEFAULT_TOP
        )
        finalists += map(parse, best)
        venue = replace(venue, machine=with_data(venue.machine, searched["data"]))
    entrants, recipes = _entrants(finalists, baselines), _recipes(options, searched)
    rates = sorted({Settings().changed({"learning_rate": r}).learning_rate for r in options.rates})
    if rates and any(task.tuning[0] is None for task in recipes.values()):
        raise InputError("to choose among rates, the objective needs a setting named learning_rate")
    rules = Rules(entrants, recipes, dict.fromkeys(recipes, options.seeds), options.seed, rates)
    return judge([_result(cell) for cell in conduct("reevaluation", rules, venue)])


def _entrants(finalists: Sequence[Expression], baselines: Sequence[Expression]) -> list[Entrant]:
    """Each function once, under a baseline's spelling if it is one."""
    index, names = FunctionIndex(), {parse(name): name for name in BASELINES}
    rivals = dict.fromkeys(index.add(e) for e in baselines or names)
    entered = dict.fromkeys(index.add(e) for e in finalists)
    return [
        Entrant(e.text, names.get(e, e.text), e in entered, e in rivals) for e in entered | rivals
    ]


def _recipes(options: ReevaluationOptions, searched: dict[str, Any]) -> dict[str, Task]:
    before = stored_task(searched) if searched else None
    wishes = [replace(options.wish, recipe=name) for name in options.recipes] or [options.wish]
    return dict(resolve(wish, before, searched.get("recipe")) for wish in wishes)


def _result(cell: Cell) -> Result:
    answers, task = cell.answers, cell.settings
    validation = [answer.score for answer in answers]
    # An objective may have no test split; then fresh seeds on its own metric decide.
    name = "test_" + re.sub("^(validation|valid|val)_", "", task.score_name)
    tested = any(name in answer.metrics for answer in answers) or isinstance(task, Settings)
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
    )
