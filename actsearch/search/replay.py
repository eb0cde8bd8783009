"""Run the real search loop against a table, so that strategies can be compared in seconds."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from actsearch.controller.protocol import Brief, Controller
from actsearch.controller.strategies import create_controller
from actsearch.db.claim import claim_run
from actsearch.records import Diverged, Recipe, Scored
from actsearch.search.loop import Course, Search
from actsearch.search.plan import SearchOptions, brief_of, make_plan
from actsearch.search.runner import Runner
from actsearch.search.table import Entry, Table
from actsearch.workers.pool import Event, Finished, Job, WorkerReport


@dataclass(frozen=True)
class Found:
    formula: str
    score: float
    steps: int  # spent by then, on it and on all before it


@dataclass(frozen=True)
class Repeat:
    """References are left out. A divergence counts no steps, as the table does not say when."""

    seed: int
    trained: list[str]  # the table's formulas, in order
    diverged: int
    steps: int
    leaders: list[Found]  # each function that led the last stage for a time; the best is last


@dataclass(frozen=True)
class Replay:
    strategy: str
    functions: int  # in the table
    stages: list[int]
    runs: list[Repeat]


class _TablePool:
    capacity = 1

    def __init__(self, table: Table) -> None:
        self._table = table
        self._events: list[Event] = []

    def submit(self, job: Job) -> None:
        entry = self._table.find(job.trial.formula)
        score = entry.score(job.trial.recipe.settings["steps"]) if entry else None
        self._events.append(Finished(job.id, Diverged("") if score is None else Scored(score)))

    def poll(self, timeout: float) -> list[Event]:
        events, self._events = self._events, []
        return events

    def workers(self) -> list[WorkerReport]:
        return []

    def close(self) -> None:
        pass


def replay_table(
    source: str, options: SearchOptions, repeats: int, watch: Callable[[int], None]
) -> Replay:
    plan = make_plan(replace(options, units=options.units or 1), {})
    first = brief_of(plan, symmetric=True)
    create_controller(plan["strategy"], first)  # a wrong option fails before the table is read
    table, runs = Table(source), []
    stages = table.steps if plan["early_stop"] else table.steps[-1:]
    for done in range(repeats):
        watch(done)
        brief = replace(first, seed=first.seed + done)
        controller = create_controller(plan["strategy"], brief)
        runs.append(replay(table, controller, brief, stages, plan["trials"] or len(table.entries)))
    return Replay(plan["strategy"], len(table.entries), stages, runs)


def replay(
    table: Table, controller: Controller, brief: Brief, stages: list[int], trials: int
) -> Repeat:
    def lacks(text: str, stage: int) -> bool:
        return not ((entry := table.find(text)) and stages[stage] in entry.scores)

    trials = min(trials, sum(stages[0] in entry.scores for entry in table.entries))
    done: dict[tuple[Entry, int], None] = {}

    def heard(text: str, stage: int) -> None:
        if entry := table.find(text):
            done[entry, stages[stage]] = None

    with (
        tempfile.TemporaryDirectory() as folder,
        claim_run(str(Path(folder, "replay.db")), "replay", "search", {}) as run,
    ):
        course = Course([Recipe("table", {"steps": steps}) for steps in stages], lacks, heard)
        Search(Runner(run, _TablePool(table)), controller, brief, course).run(trials)

    steps, diverged = 0, 0
    leaders: list[Found] = []
    for entry, length in done:
        if (score := entry.score(length)) is None:
            diverged += 1
            continue
        steps += length
        if length == stages[-1] and (not leaders or score > leaders[-1].score):
            leaders.append(Found(entry.formula, score, steps))
    trained = list(dict.fromkeys(entry.formula for entry, _ in done))
    return Repeat(brief.seed, trained, diverged, steps, leaders)
