"""Hold a contest as a resumable run, and say beforehand what it will cost."""

import hashlib
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, dataclass, replace

from actsearch.db.run import claim_run, stored_settings
from actsearch.search.contest import Cell, Contest, Rules
from actsearch.search.resources import Machine, Resources, with_data
from actsearch.search.runner import Runner
from actsearch.search.watch import Snapshot


@dataclass(frozen=True)
class Forecast:
    name: str
    trainings: int  # still to do
    seconds: float


@dataclass(frozen=True)
class Venue:
    database: str
    machine: Machine
    proceed: Callable[[Forecast], bool]  # hears the cost before any training
    watch: Callable[[Snapshot], None]


def conduct(kind: str, rules: Rules, venue: Venue) -> list[Cell]:
    """The finished cells; none if the venue declines to proceed."""
    # The name follows from the question, so the same command resumes, and more seeds extend.
    question = json.dumps(asdict(replace(rules, seeds={})))
    name = f"{kind}-{hashlib.sha256(question.encode()).hexdigest()[:8]}"
    stored = stored_settings(venue.database, name, kind)
    resources = Resources(with_data(venue.machine, stored.get("data")), rules.recipes.values())
    recipes = {}
    for label, settings in rules.recipes.items():
        precision = stored["recipes"][label]["precision"] if stored else settings.precision
        recipes[label] = resources.complete(replace(settings, precision=precision))
    rules = replace(rules, recipes=recipes)
    plan = asdict(rules) | {"data": resources.data_path}
    with claim_run(venue.database, name, kind, plan) as run, closing(resources.pool()) as pool:
        contest = Contest(Runner(run, pool), rules)
        costs = []
        for label, settings in recipes.items():
            if count := sum(contest.outstanding(c) for c in contest.cells if c.recipe == label):
                costs += [resources.seconds_per_training(settings)] * count
        seconds = max([sum(costs) / pool.capacity, *costs])
        if not venue.proceed(Forecast(name, len(costs), seconds)):
            run.ending = "planned"
            return []
        contest.run(venue.watch)
    return contest.cells
