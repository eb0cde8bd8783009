"""Set up a re-evaluation: who enters, and under which recipes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from actsearch.db.database import is_new
from actsearch.errors import InputError
from actsearch.evaluation.recipes import DEFAULT_RECIPE, load_settings
from actsearch.evaluation.settings import TASK, Settings, checked
from actsearch.records import Recipe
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
    formulas: Sequence[Expression] = ()
    search: str | None = None
    top: int | None = None
    baselines: Sequence[Expression] = ()  # none means the paper's
    recipes: Sequence[str] = ()  # none means the search's
    steps: int | None = None
    seeds: int = 5
    seed: int = 0
    rates: Sequence[float] = ()


def reevaluate(options: ReevaluationOptions, venue: Venue) -> list[Row]:
    """Empty if the venue declines to proceed."""
    finalists = list(options.formulas)
    searched: dict[str, Any] = {}
    if options.search or options.top or not finalists:
        if not (options.search or options.top) and is_new(venue.database):
            raise InputError("name the formulas to re-evaluate, or a --file of them, or a --search")
        best, searched = results.finalists(
            venue.database, options.search, options.top or DEFAULT_TOP
        )
        finalists += map(parse, best)
        venue = replace(venue, machine=with_data(venue.machine, searched["data"]))
    entrants, recipes = _entrants(finalists, options.baselines), _recipes(options, searched)
    rates = sorted({checked({"learning_rate": rate}).learning_rate for rate in options.rates})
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


def _recipes(options: ReevaluationOptions, searched: dict[str, Any]) -> dict[str, Settings]:
    if searched and not options.recipes:
        settings = Settings.of(Recipe(TASK, searched["resolved"]))
        return {searched["recipe"]: replace(settings, steps=options.steps or settings.steps)}
    return {
        name: load_settings(name, options.steps) for name in options.recipes or [DEFAULT_RECIPE]
    }


def _result(cell: Cell) -> Result:
    answers, settings = cell.answers, cell.settings
    return Result(
        cell.entrant,
        cell.recipe,
        f"{settings.model} {settings.depth} {settings.width}",
        [answer.score for answer in answers],
        [answer.metrics.get("test_accuracy") for answer in answers],
        settings.learning_rate,
        settings.init,
        max(answer.metrics.get("test_resolution") or 0 for answer in answers),
    )
