"""The commands as Python functions, for scripts and notebooks.

Each takes the command's options as keywords. Those left out are as stored, or else the default.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from actsearch.errors import InputError, unknown
from actsearch.report.progress import watch_run
from actsearch.search import results
from actsearch.search.option_values import name_of, seconds_of

if TYPE_CHECKING:
    from pandas import DataFrame

    from actsearch.db.queries import Ranked
    from actsearch.search.agreement import Stability
    from actsearch.search.verdict import Row

T = TypeVar("T")
Location = str | os.PathLike

_LISTS = ("unary", "binary", "starts", "require", "formulas", "baselines", "recipes")
_NUMBER_LISTS = ("rates", "ensembles")
_LOWEST = dict.fromkeys(("trials", "seeds", "runs", "top", "threads", "units"), 1)
_LOWEST |= {"workers": 0, "seed": 0}


def run_search(
    objective: Callable | str | None = None,
    *,
    name: str = "search",
    db: Location = "actsearch.db",
    time: float | str | None = None,
    **options: Any,
) -> list["Ranked"]:
    """Start, resume or extend a search, and return its ten best functions and the references.

    `objective` takes a `Training` and returns a score or a dict of metrics. Without one, a
    built-in model trains. The options are `settings`, `metric`, `minimize`, `gpus`, `timeout`,
    `recipe`, `steps`, `data`, `strategy`, `space`, `units`, `unary`, `binary`, `require`,
    `starts`, `trials`, `early_stop`, `reward`, `runs`, `vary`, `seed`, `workers`, `threads`,
    `device` and `address`.
    """
    from actsearch.search.launch import launch
    from actsearch.search.plan import SearchOptions

    seconds = None if time is None else seconds_of(time)
    chosen, machine = _sorted(SearchOptions, options | {"objective": objective, "seconds": seconds})
    with watch_run(seconds) as watch:
        launch(os.fspath(db), name_of(name), chosen, machine, watch)
    return top(name, db=db)


def top(name: str | None = None, n: int = 10, *, db: Location = "actsearch.db") -> list["Ranked"]:
    """A search's best functions and the references, each with `rank`, `formula` and `score`."""
    return results.top(os.fspath(db), name, n)


def dataframe(name: str | None = None, *, db: Location = "actsearch.db") -> "DataFrame":
    """A row for each trial of a search or a study; by default, of the one last active."""
    from pandas import DataFrame

    from actsearch.search.findings import trial_rows

    return DataFrame(trial_rows(os.fspath(db), name))


def reevaluate(
    formulas: str | Sequence[str] = (), *, db: Location = "actsearch.db", **options: Any
) -> list["Row"]:
    """Train finalists and baselines on fresh seeds. Each row has a `median` and a `verdict`.

    The options are `search`, `top`, `baselines`, `seeds`, `seed`, `rates` and `recipes`, and those
    of `run_search` that say what trains and where, with `objective`.
    """
    from actsearch.search import reevaluation

    return _study(reevaluation.reevaluate, reevaluation.ReevaluationOptions, formulas, db, options)


def stability(
    formulas: str | Sequence[str] = (), *, db: Location = "actsearch.db", **options: Any
) -> list["Stability"]:
    """Train each function several times. Each row has a `score`, a `delta1` and a `verdict`.

    The options are `runs`, `vary`, `ensembles`, `sweep`, `baseline` and `tolerance`, and those of
    `reevaluate` that say what trains and where.
    """
    from actsearch.search import stability

    return _study(stability.stability, stability.StabilityOptions, formulas, db, options)


def _study(hold: Callable, kind: type, formulas: Any, db: Location, options: dict) -> list:
    from actsearch.report.attend import attend

    chosen: Any
    chosen, machine = _sorted(kind, options | {"formulas": formulas})
    return attend(hold, chosen, os.fspath(db), machine)[0]


def _sorted(kind: type[T], options: Mapping[str, Any]) -> tuple[T, Any]:
    """The keywords as a command's options, with their `Wish`, and as a `Machine`."""
    from actsearch.evaluation.objective.location import refuse_while_loading
    from actsearch.evaluation.recipes import Wish
    from actsearch.search.resources import Machine

    refuse_while_loading()
    left = {key: _checked(key, value) for key, value in options.items() if value is not None}
    if "steps" in left:
        left["settings"] = {**left.get("settings", {}), "steps": left.pop("steps")}
    names = {group: [f.name for f in fields(group)] for group in (Wish, Machine, kind)}  # type: ignore[arg-type]
    wish, machine, own = ({k: left.pop(k) for k in keys if k in left} for keys in names.values())
    if left:
        raise unknown("option", min(left), [key for keys in names.values() for key in keys])
    return kind(**own | {"wish": Wish(**wish)}), Machine(**machine)


def _checked(key: str, value: Any) -> Any:
    if key in _LOWEST and not (type(value) is int and _LOWEST[key] <= value < 2**31):
        raise InputError(f"{key} must be a whole number from {_LOWEST[key]}, not {value!r}")
    if key in _LISTS + _NUMBER_LISTS:
        several = isinstance(value, list | tuple)
        return [str(v) if key in _LISTS else v for v in (value if several else [value])]
    if key == "timeout":
        return seconds_of(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value
