"""The built-in recipes, and users' own in TOML."""

import tomllib
from pathlib import Path
from typing import Any

from actsearch.errors import InputError, unknown
from actsearch.evaluation.settings import Settings, checked

MAX_FILE_BYTES = 1_000_000

_QUICK = {"resolution": 16, "crop": 1, "steps": 600, "batch_size": 64, "warmup": 0.15}

RECIPES: dict[str, dict[str, Any]] = {
    "paper": {},
    "quick": _QUICK,
    "demo": {
        "dataset": "digits",
        "resolution": 8,
        "validation": 0.3,
        "crop": 0,
        "flip": False,
        "depth": 8,
        "steps": 60,
        "batch_size": 32,
        "warmup": 0.15,
    },
}


def load_settings(source: str, steps: int | None = None) -> Settings:
    """`source` is a built-in recipe's name or the path of a TOML file."""
    overrides = {} if steps is None else {"steps": steps}
    if source in RECIPES:
        return checked(RECIPES[source] | overrides)
    path = Path(source).expanduser()
    if not (path.suffix or path.is_file()):
        raise unknown("recipe", source, RECIPES)
    try:
        return checked(_read(path) | overrides)
    except OSError as error:
        raise InputError(f"recipe {source}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"recipe {source}: TOML files must be saved as UTF-8") from None
    except RecursionError:
        raise InputError(f"recipe {source}: values are nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"recipe {source}: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"the file is larger than {MAX_FILE_BYTES:,} bytes")
    values = tomllib.loads(content.decode("utf-8-sig"))
    if not values:
        raise InputError("the file has no settings")
    base = str(values.pop("base", "paper"))
    if base not in RECIPES:
        raise unknown("base recipe", base, RECIPES)
    return RECIPES[base] | values
