"""Start, resume or extend a named search."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from typing import Any

from actsearch.controller.strategies import DEFAULT_STRATEGY, create_controller
from actsearch.db.run import claim_run, stored_settings
from actsearch.errors import InputError
from actsearch.evaluation.recipes import DEFAULT_RECIPE, load_settings
from actsearch.evaluation.settings import TASK, Settings
from actsearch.records import Recipe
from actsearch.search.loop import Search
from actsearch.search.resources import Machine, Resources, with_data
from actsearch.search.runner import Runner
from actsearch.search.watch import Snapshot
from actsearch.space.grammar import UnitSpace
from actsearch.space.operators import BINARY, UNARY

DEFAULT_TRIALS = 64

_DEFAULTS = {
    "strategy": DEFAULT_STRATEGY,
    "unary": UNARY,
    "binary": BINARY,
    "recipe": DEFAULT_RECIPE,
    "seed": 0,
}
_FIXED = ("strategy", "units", "unary", "binary", "seed")
_LABELS = {"data_hash": "data (by hash)", "numerics": "numerics version"}


@dataclass(frozen=True)
class SearchOptions:
    """None means as stored, or for a new search, the default."""

    strategy: str | None = None
    units: int | None = None
    unary: Sequence[str] | None = None
    binary: Sequence[str] | None = None
    recipe: str | None = None
    steps: int | None = None
    seed: int | None = None
    trials: int | None = None
    seconds: float | None = None


def launch(
    database: str,
    name: str,
    options: SearchOptions,
    machine: Machine,
    watch: Callable[[Snapshot], None],
) -> None:
    stored = stored_settings(database, name, "search")
    plan = _plan(options, stored)
    space = UnitSpace(plan["units"], plan["unary"], plan["binary"])
    plan |= {"unary": list(space.unary), "binary": list(space.binary)}
    controller = create_controller(plan["strategy"], space, plan["seed"])
    _refuse_conflict(name, {key: stored[key] for key in _FIXED if stored}, plan)

    before = Settings.of(Recipe(TASK, stored["resolved"])) if stored else None
    settings = _settings(options, plan, before)
    if before:  # first without the data, which another recipe might have to download
        known = replace(settings, data_hash=before.data_hash, numerics=before.numerics)
        _refuse_conflict(name, asdict(before), asdict(known))
    resources = Resources(with_data(machine, stored.get("data")), [settings])
    settings = resources.complete(settings)
    _refuse_conflict(name, asdict(before or settings), asdict(settings))

    recipe = settings.recipe()
    plan |= {"resolved": recipe.settings, "data": resources.data_path}
    with claim_run(database, name, "search", plan) as run, closing(resources.pool()) as pool:
        search = Search(
            Runner(run, pool), controller, space, recipe, plan["seed"], settings.symmetric
        )
        search.run(plan["trials"] or math.inf, plan["seconds"] or math.inf, watch)


def _plan(options: SearchOptions, stored: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in asdict(options).items() if value is not None}
    if "trials" in given or "seconds" in given:  # a new budget replaces the whole old one
        given |= {"trials": options.trials, "seconds": options.seconds}
    plan = _DEFAULTS | stored | given
    exhaustive = plan["strategy"] == "exhaustive"
    usual = {"units": 1 if exhaustive else 2, "trials": None if exhaustive else DEFAULT_TRIALS}
    return usual | {"steps": None, "seconds": None} | plan


def _settings(options: SearchOptions, plan: dict[str, Any], before: Settings | None) -> Settings:
    if before and options.recipe is None:
        return replace(before, steps=options.steps or before.steps)
    settings = load_settings(plan["recipe"], plan["steps"])
    if before and settings.precision == "auto":
        return replace(settings, precision=before.precision)
    return settings


def _refuse_conflict(name: str, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    def shown(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)[:16]

    if differing := [key for key in stored if stored[key] != wanted[key]]:
        details = "; ".join(
            f"{_LABELS.get(key, key)} {shown(stored[key])}, not {shown(wanted[key])}"
            for key in differing
        )
        raise InputError(f"the search {name!r} has {details}. Use another --name for a new search")
