"""Start, resume or extend a named search."""

import math
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from actsearch.controller.strategies import create_controller
from actsearch.db.claim import stored_settings
from actsearch.evaluation.recipes import DEFAULT_RECIPE, load_settings
from actsearch.evaluation.settings import TASK, Settings
from actsearch.records import Recipe
from actsearch.search.driver import drive
from actsearch.search.ladder import stage_steps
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
    plan: dict[str, Any] = {"recipe": DEFAULT_RECIPE} | make_plan(options, stored)
    refuse_conflict(name, {key: stored[key] for key in FIXED if stored}, plan)

    before = Settings.of(Recipe(TASK, stored["resolved"])) if stored else None
    settings = _settings(options, plan, before)
    brief = brief_of(plan, settings.symmetric)
    create_controller(plan["strategy"], brief)  # a wrong option fails before the data is read
    if before:  # first without the data, which another recipe might have to download
        known = replace(settings, data_hash=before.data_hash, numerics=before.numerics)
        refuse_conflict(name, asdict(before), asdict(Settings.of(known.recipe())))
    with Resources(with_data(machine, stored.get("data")), [settings]) as resources:
        settings = resources.complete(settings)
        if before:
            refuse_conflict(name, asdict(before), asdict(Settings.of(settings.recipe())))
        plan |= {"resolved": settings.recipe().settings, "data": resources.data_path}
        plan["card_share"] = settings.card_share
        lengths = stage_steps(settings.steps) if plan["early_stop"] else [settings.steps]
        plan.setdefault("stages", lengths)
        course = Course([replace(settings, steps=steps).recipe() for steps in plan["stages"]])
        deadline = time.monotonic() + (plan["seconds"] or math.inf)

        def work(runner: Runner) -> None:
            search = Search(runner, create_controller(plan["strategy"], brief), brief, course)
            search.run(plan["trials"] or math.inf, deadline - time.monotonic(), watch)

        drive(database, name, "search", plan, resources.pool(), work)


def _settings(options: SearchOptions, plan: dict[str, Any], before: Settings | None) -> Settings:
    if before and options.recipe is None:
        steps = options.steps or before.steps
        return replace(before, steps=steps, card_share=plan.get("card_share", 0.0))
    settings = load_settings(plan["recipe"], plan["steps"])
    if before and settings.precision == "auto":
        return replace(settings, precision=before.precision)
    return settings
