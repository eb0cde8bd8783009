"""An objective's place, as in `train.py:objective` or `package.module:objective`."""

import importlib
import inspect
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path

from actsearch.errors import InputError, suggestion

_RUN_NAME = "__objective__"


def load(location: str) -> Callable:
    place, _, name = location.rpartition(":")
    if not (place and name.isidentifier()):
        raise InputError(f"an objective is written FILE.py:FUNCTION, not {location!r}")
    path = Path(place).expanduser().resolve()
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise InputError(f"the objective's file {place} does not exist")
    if (folder := str(path.parent if is_file else Path.cwd())) not in sys.path:
        sys.path.insert(0, folder)  # as when it is run
    try:
        if is_file:
            names = runpy.run_path(str(path), run_name=_RUN_NAME)
        else:
            names = vars(importlib.import_module(place))
    except (Exception, SystemExit) as error:
        raise InputError(f"{place} does not load: {describe(error)}") from None
    if not callable(names.get(name)):
        raise InputError(f"{place} has no function {name!r}{suggestion(name, names)}")
    return names[name]


def location_of(objective: Callable | str) -> str:
    """One that `load` can read from any folder; empty if only this process has the objective."""
    if isinstance(objective, str):
        place, _, name = objective.rpartition(":")
        return (
            f"{Path(place).expanduser().resolve()}:{name}" if place.endswith(".py") else objective
        )
    module, name = inspect.getmodule(objective), getattr(objective, "__name__", "")
    if getattr(module, name, None) is not objective or not (file := vars(module).get("__file__")):
        return ""
    is_script = objective.__module__ == "__main__"
    return f"{Path(file).resolve() if is_script else objective.__module__}:{name}"


def refuse_while_loading() -> None:
    if _RUN_NAME in sys.modules:
        raise InputError('it starts a run when read; put that under `if __name__ == "__main__":`')


def describe(error: BaseException) -> str:
    """With the last line that it passed of the user's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    ours = str(Path(__file__).parents[2]), str(Path(runpy.__file__).parent), "<"
    own = [f for f in frames if "-packages" not in f.filename and not f.filename.startswith(ours)]
    where = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{where}"
