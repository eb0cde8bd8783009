"""The built-in recipes, and users' own in TOML."""

import tomllib
from pathlib import Path
from typing import Any

from actsearch.errors import InputError, unknown
from actsearch.evaluation.settings import Settings, checked
from actsearch.textfile import read_text

DEFAULT_RECIPE = "quick"
MAX_FILE_BYTES = 1_000_000

_QUICK = {"resolution": 16, "crop": 1, "steps": 600, "batch_size": 64, "warmup": 0.15}

# Each large model trains as in its own paper. Epochs are of the 45,000 images that train here.
_DENSENET = {
    "depth": 100,
    "width": 12,
    "batch_size": 64,
    "steps": 300 * 703,
    "warmup": 0,
    "milestones": (0.5, 0.75),
    "weight_decay": 1e-4,
}
_LARGER: dict[str, dict[str, Any]] = {
    "resnet164": {
        "model": "bottleneck",
        "depth": 164,
        "steps": 64_000,
        "warmup": 400 / 64_000,
        "milestones": (0.5, 0.75),
        "nesterov": False,
        "weight_decay": 1e-4,
    },
    "wrn28-10": {
        "model": "wide",
        "depth": 28,
        "width": 10,
        "steps": 200 * 351,
        "warmup": 0,
        "milestones": (0.3, 0.6, 0.8),
        "decay": 0.2,
    },
    "densenet100": _DENSENET | {"model": "densenet"},
    "densenet100-bc": _DENSENET | {"model": "densenet-bc"},
    "resnet-small": _QUICK | {"model": "bottleneck", "depth": 29},
    "wrn-small": _QUICK | {"model": "wide", "depth": 10, "width": 2},
    "densenet-small": _QUICK | {"model": "densenet", "depth": 16, "width": 12},
    "densenet-bc-small": _QUICK | {"model": "densenet-bc", "depth": 28, "width": 12},
}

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
    **_LARGER,
    **{f"{name}-cifar100": values | {"dataset": "cifar100"} for name, values in _LARGER.items()},
}


def load_settings(source: str, steps: int | None = None) -> Settings:
    """`source` is a built-in recipe's name or the path of a TOML file."""
    overrides = {} if steps is None else {"steps": steps}
    if source in RECIPES:
        return checked(RECIPES[source] | overrides)
    path = Path(source).expanduser()
    if not (path.suffix or path.is_file()):
        raise unknown("recipe", source, RECIPES)
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return checked(_values(text) | overrides)
    except RecursionError:
        raise InputError(f"{source}: values are nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source}: {error}") from None


def _values(text: str) -> dict[str, Any]:
    values = tomllib.loads(text)
    if not values:
        raise InputError("the file has no settings")
    base = str(values.pop("base", "paper")).lower()
    if base not in RECIPES:
        raise unknown("base recipe", base, RECIPES)
    return RECIPES[base] | values
