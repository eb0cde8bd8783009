"""Set up a re-evaluation: who enters, under which recipes, and what it will cost."""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any

from actsearch.db.database import is_new
from actsearch.db.run import claim_run, stored_settings
from actsearch.errors import InputError
from actsearch.evaluation.recipes import DEFAULT_RECIPE, load_settings
from actsearch.evaluation.settings import TASK, Settings, checked
from actsearch.records import Recipe
from actsearch.search import results
from actsearch.search.contest import Cell, Contest
from actsearch.search.resources import Machine, Resources, with_data
from actsearch.search.runner import Runner
from actsearch.search.verdict import Entrant, Result, Row, judge
from actsearch.search.watch import Snapshot
from actsearch.space.expression import Expression
from actsearch.space.identity import FunctionIndex
from actsearch.space.named import BASELINES
from actsearch.space.parser import parse

KIND = "re-evaluation"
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


@dataclass(frozen=True)
class Forecast:
    name: str
    trainings: int  # still to do
    seconds: float


def reevaluate(
    database: str,
    options: ReevaluationOptions,
    machine: Machine,
    proceed: Callable[[Forecast], bool],
    watch: Callable[[Snapshot], None],
) -> list[Row]:
    """Empty if `proceed`, which hears the cost before any training, declines."""
    finalists = list(options.formulas)
    searched: dict[str, Any] = {}
    if options.search or options.top or not finalists:
        if not (options.search or options.top) and is_new(database):
            raise InputError("name the formulas to re-evaluate, or a --file of them, or a --search")
        best, searched = results.finalists(database, options.search, options.top or DEFAULT_TOP)
        finalists += map(parse, best)
    entrants = _entrants(finalists, options.baselines)
    recipes = _recipes(options, searched)
    rates = sorted({checked({"learning_rate": rate}).learning_rate for rate in options.rates})

    # The name follows from the question, so the same command resumes, and more --seeds extend.
    question = [[asdict(e) for e in entrants], {n: asdict(s) for n, s in recipes.items()}, rates]
    digest = hashlib.sha256(json.dumps([*question, options.seed]).encode()).hexdigest()
    name = f"reevaluation-{digest[:8]}"
    stored = stored_settings(database, name, KIND)
    resources = Resources(
        with_data(machine, stored.get("data") or searched.get("data")), recipes.values()
    )
    for label, settings in recipes.items():
        precision = stored["resolved"][label]["precision"] if stored else settings.precision
        recipes[label] = resources.complete(replace(settings, precision=precision))
    plan = {
        "entrants": question[0],
        "resolved": {label: settings.recipe().settings for label, settings in recipes.items()},
        "rates": rates,
        "seeds": options.seeds,
        "seed": options.seed,
        "data": resources.data_path,
    }
    with claim_run(database, name, KIND, plan) as run, closing(resources.pool()) as pool:
        contest = Contest(Runner(run, pool), entrants, recipes, options.seeds, options.seed, rates)
        if not proceed(_forecast(name, contest, recipes, resources)):
            run.ending = "planned"
            return []
        contest.run(watch)
    return judge([_result(cell, resources) for cell in contest.cells])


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


def _forecast(
    name: str, contest: Contest, recipes: dict[str, Settings], resources: Resources
) -> Forecast:
    costs = []
    for label, settings in recipes.items():
        if count := sum(contest.outstanding(c) for c in contest.cells if c.recipe == label):
            costs += [resources.seconds_per_training(settings)] * count
    return Forecast(name, len(costs), max([sum(costs) / max(1, resources.workers), *costs]))


def _result(cell: Cell, resources: Resources) -> Result:
    answers, settings = [answer for answer in cell.finals.values() if answer], cell.settings
    return Result(
        cell.entrant,
        cell.recipe,
        f"{settings.model} {settings.depth} {settings.width}",
        [answer.score for answer in answers],
        [answer.metrics.get("test_accuracy") for answer in answers],
        settings.learning_rate,
        settings.init,
        1 / len(resources.dataset(settings).test_labels),
    )
