"""Start, resume or extend a named search."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from actsearch.controller.strategies import create_controller
from actsearch.db.claim import stored_settings
from actsearch.evaluation.recipes import resolve, stored_task
from actsearch.evaluation.repeated import repeated
from actsearch.evaluation.task import Task
from actsearch.search.driver import drive
from actsearch.search.ladder import SHARES
from actsearch.search.loop import Course, Search
from actsearch.search.plan import FIXED, SearchOptions, brief_of, make_plan, refuse_conflict
from actsearch.search.resources import Machine, Resources, with_data
from actsearch.search.runner import Runner
from actsearch.search.watch import Snapshot


def launch(
    database: str,
    name: str,
    options: SearchOptions,
    machine: Machine,
    watch: Callable[[Snapshot], None],
) -> None:
    stored = stored_settings(database, name, "search")
    plan = make_plan(options, stored)
    refuse_conflict(name, {key: stored[key] for key in FIXED if stored}, plan)

    before, wish = stored_task(stored) if stored else None, options.wish
    plan["changes"] = {**stored.get("changes", {}), **wish.settings}
    label, task = resolve(replace(wish, settings=plan["changes"]), before, stored.get("recipe"))
    brief = brief_of(plan, task.symmetric)
    create_controller(plan["strategy"], brief)  # a wrong option fails before the data is read
    if before:  # first without the data, which another recipe might have to download
        _refuse_change(name, before, task := task.pinned_like(before))
    with Resources(with_data(machine, stored.get("data")), [task]) as resources:
        task = resources.complete(task)
        _refuse_change(name, before or task, task)
        plan |= {"recipe": label, "data": resources.data_path, **task.saved()}
        plan.setdefault("stages", list(SHARES) if plan["early_stop"] else [1])
        stages = [task.shortened(share) for share in plan["stages"][:-1]]
        recipes = [stage.recipe() for stage in [*stages, task] if stage]
        if plan["runs"] > 1:
            recipes = [repeated(r, plan["runs"], plan["reward"], plan["vary"]) for r in recipes]
        course, plan["metric"] = Course(recipes), "reward" if plan["reward"] else task.score_name
        deadline = time.monotonic() + (plan["seconds"] or math.inf)

        def work(runner: Runner) -> None:
            search = Search(runner, create_controller(plan["strategy"], brief), brief, course)
            search.run(
                plan["trials"] or math.inf,
                deadline - time.monotonic(),
                lambda snapshot: watch(replace(snapshot, metric=plan["metric"])),
            )

        drive(database, name, "search", plan, resources.pool(), work)


def _refuse_change(name: str, before: Task, now: Task) -> None:
    def flat(task: Task) -> dict[str, Any]:
        values = task.values()
        return {f"the setting {k}": v for k, v in values.pop("settings", {}).items()} | values

    refuse_conflict(name, {"task": before.kind}, {"task": now.kind})
    refuse_conflict(
        name, dict.fromkeys(flat(now)) | flat(before), dict.fromkeys(flat(before)) | flat(now)
    )
