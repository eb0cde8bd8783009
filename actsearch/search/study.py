"""Hold a contest as a resumable run, and say beforehand what it will cost."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from actsearch.db.claim import stored_settings
from actsearch.db.history import TABLE
from actsearch.evaluation.recipes import stored_task
from actsearch.search.contest import Cell, Contest, Rules
from actsearch.search.driver import drive
from actsearch.search.resources import Machine, Resources, with_data
from actsearch.search.runner import Runner
from actsearch.search.watch import Snapshot

T = TypeVar("T", bound=Any)


@dataclass(frozen=True)
class Forecast:
    name: str
    trainings: int  # still to do
    seconds: float | None  # unknown for a user's objective


@dataclass(frozen=True)
class Venue:
    database: str
    machine: Machine
    proceed: Callable[[Forecast], bool]  # hears the cost before any training
    watch: Callable[[Snapshot], None]


def conduct(
    kind: str, rules: Rules, venue: Venue, conclude: Callable[[list[Cell]], list[T]]
) -> list[T]:
    """The rows of the study's table, which is also stored; none if the venue declines."""
    # The name follows from the question, so the same command resumes, and more seeds extend.
    hashes = {label: settings.recipe().hash for label, settings in rules.recipes.items()}
    plan = asdict(replace(rules, recipes={}))
    question = json.dumps(plan | {"seeds": None, "recipes": hashes})
    name = f"{kind}-{hashlib.sha256(question.encode()).hexdigest()[:8]}"
    stored = stored_settings(venue.database, name, kind)
    machine = with_data(venue.machine, stored.get("data"))
    with Resources(machine, rules.recipes.values()) as resources:
        recipes = {}
        for label, settings in rules.recipes.items():
            pinned = (
                settings.pinned_like(stored_task(stored["recipes"][label])) if stored else settings
            )
            recipes[label] = resources.complete(pinned)
        rules, agreed = replace(rules, recipes=recipes), False

        def work(runner: Runner) -> list[T]:
            nonlocal agreed
            contest = Contest(runner, rules)
            agreed = agreed or venue.proceed(_forecast(name, contest, resources, runner))
            if not agreed:
                runner.run.ending = "planned"
                return []
            contest.run(venue.watch)
            rows = conclude(contest.cells)
            with runner.run.transaction():
                runner.run.load_state()
                runner.run.save_state({TABLE: json.dumps([*map(asdict, rows)]).encode()})
            return rows

        saved = {label: task.saved() for label, task in recipes.items()}
        plan |= {"recipes": saved, "data": resources.data_path}
        return drive(venue.database, name, kind, plan, resources.pool(), work)


def _forecast(name: str, contest: Contest, resources: Resources, runner: Runner) -> Forecast:
    costs = []
    for label, settings in contest.rules.recipes.items():
        if count := sum(contest.outstanding(c) for c in contest.cells if c.recipe == label):
            costs += [resources.seconds_per_training(settings)] * count
    known = [cost for cost in costs if cost is not None]
    seconds = max([sum(known) / runner.pool.capacity, *known]) if known == costs else None
    return Forecast(name, len(costs), seconds)
