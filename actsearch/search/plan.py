"""A search's options, and the plan that follows from them and from what is stored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from actsearch.controller.protocol import Brief
from actsearch.controller.strategies import AS_PUBLISHED, DEFAULT_STRATEGY
from actsearch.errors import InputError, unknown
from actsearch.evaluation.recipes import Wish
from actsearch.records import VARIATIONS
from actsearch.space.constraints import known_constraints, screen_for
from actsearch.space.operators import BINARY, UNARY
from actsearch.space.parser import parse
from actsearch.space.piecewise import make_space
from actsearch.space.vocabulary import chosen

DEFAULT_TRIALS = 64
FIXED: tuple[str, ...] = (
    "strategy",
    "space",
    "units",
    "unary",
    "binary",
    "seed",
    "starts",
    "early_stop",
    "require",
)
FIXED += ("reward", "runs", "vary")

_DEFAULTS: dict[str, Any] = {
    "strategy": DEFAULT_STRATEGY,
    "space": "units",
    "reward": 0,
    "vary": "both",
    "unary": UNARY,
    "binary": BINARY,
    "seed": 0,
    "starts": [],
    "require": [],
    "seconds": None,
}
_REWARDS = {"accuracy": 0.0, "score": 0.0, "difference": 1.0}
_LABELS = {
    "code": "the objective's code and the values that it reads (by hash)",
    "data_hash": "data (by hash)",
    "numerics": "numerics version",
}


@dataclass(frozen=True)
class SearchOptions:
    """None means as stored, or for a new search, the default."""

    strategy: str | None = None
    space: str | None = None
    units: int | None = None
    unary: Sequence[str] | None = None
    binary: Sequence[str] | None = None
    require: Sequence[str] | None = None
    seed: int | None = None
    trials: int | None = None
    seconds: float | None = None
    starts: Sequence[str] | None = None
    early_stop: bool | None = None
    reward: str | float | None = None  # by name, or the prediction difference's share
    runs: int | None = None
    vary: str | None = None
    wish: Wish = field(default_factory=Wish)


def make_plan(options: SearchOptions, stored: dict[str, Any]) -> dict[str, Any]:
    """Plain JSON values, in one spelling, so that equal wishes compare equal."""
    given = {key: value for key, value in vars(options).items() if value is not None}
    del given["wish"]
    if "trials" in given or "seconds" in given:  # a new budget replaces the whole old one
        given |= {"trials": options.trials, "seconds": options.seconds}
    plan = _DEFAULTS | stored | given
    exhaustive = plan["strategy"] == "exhaustive"
    plan.setdefault("units", 1 if exhaustive else 2)
    plan.setdefault("trials", None if exhaustive else DEFAULT_TRIALS)
    plan.setdefault("early_stop", plan["strategy"] not in AS_PUBLISHED)
    plan["reward"] = _share(plan["reward"])
    if plan.setdefault("runs", 2 if plan["reward"] else 1) == 1 and plan["reward"]:
        raise InputError("a prediction difference needs at least 2 runs")
    if plan["vary"] not in VARIATIONS:
        raise unknown("variation", plan["vary"], VARIATIONS)
    plan["require"] = known_constraints(plan["require"])
    starts = [parse(start).text for start in plan["starts"]]
    unary, binary = chosen(plan["unary"], UNARY), chosen(plan["binary"], BINARY)
    return plan | {"unary": list(unary), "binary": list(binary), "starts": starts}


def _share(reward: str | float) -> float:
    word = str(reward).strip().lower()
    if re.fullmatch(r"0?\.[0-9]+|0|1(\.0*)?", word):
        return float(word)
    if word not in _REWARDS:
        raise InputError(f"the reward is accuracy, difference or a share from 0 to 1, not {word!r}")
    return _REWARDS[word]


def brief_of(plan: dict[str, Any], symmetric: bool) -> Brief:
    space = make_space(plan["space"], plan["units"], plan["unary"], plan["binary"])
    starts = [parse(start) for start in plan["starts"]]
    return Brief(space, plan["seed"], symmetric, starts, partial(screen_for, plan["require"]))


def refuse_conflict(name: str, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    def shown(value: Any) -> str:
        return ",".join(map(str, value)) or "none" if isinstance(value, list) else str(value)[:16]

    if differing := [key for key in stored if stored[key] != wanted[key]]:
        details = "; ".join(
            f"{_LABELS.get(key, key)} {shown(stored[key])}, not {shown(wanted[key])}"
            for key in differing
        )
        raise InputError(f"the search {name!r} has {details}. Use another --name for a new search")
