"""The built-in recipes, and users' own in TOML."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actsearch.errors import InputError, unknown
from actsearch.evaluation.imagenet.task import RECIPES as IMAGENET
from actsearch.evaluation.imagenet.task import ImageNet
from actsearch.evaluation.objective.task import Objective
from actsearch.evaluation.settings import Settings
from actsearch.evaluation.task import Task
from actsearch.evaluation.translation.task import RECIPES as TRANSLATION
from actsearch.evaluation.translation.task import Translation
from actsearch.records import Recipe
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
    "binary": {
        "positive": 3,  # cats, a tenth of the images
        "resolution": 8,
        "crop": 0,
        "model": "mlp",
        "depth": 3,
        "steps": 1000,
        "learning_rate": 0.03,
        "precision": "fp32",
    },
    **_LARGER,
    **{f"{name}-cifar100": values | {"dataset": "cifar100"} for name, values in _LARGER.items()},
}


_TASKS: dict[str, type[Task]] = {
    task.kind: task for task in (Settings, ImageNet, Translation, Objective)
}
_BUILT_IN: dict[str, tuple[type[Task], dict[str, Any]]] = {
    name: (task, values)
    for task, recipes in ((Settings, RECIPES), (ImageNet, IMAGENET), (Translation, TRANSLATION))
    for name, values in recipes.items()
}


@dataclass(frozen=True)
class Wish:
    """What a user asks to have trained. None is as in the recipe."""

    recipe: str | None = None  # a built-in one's name, or the path of a TOML file
    objective: str | Callable | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    metric: str | None = None
    minimize: bool | None = None
    gpus: float | None = None
    timeout: float | None = None


def stored_task(saved: Mapping[str, Any]) -> Task:
    return _TASKS[saved["task"]].of(Recipe(saved["task"], saved["resolved"]), saved["extras"])


def resolve(wish: Wish, before: Task | None = None, label: str | None = None) -> tuple[str, Task]:
    """A name and the task. What the wish leaves open is as in `before`, which had that `label`."""
    if wish.recipe and wish.objective:
        raise InputError("give a recipe or an objective, not both")
    task: Task
    if wish.objective or (isinstance(before, Objective) and not wish.recipe):
        task = (before if isinstance(before, Objective) else Objective()).running(wish.objective)
        label = task.name
    elif wish.recipe or not (before and label):
        task = load_recipe(label := wish.recipe or DEFAULT_RECIPE)
    else:
        task = before
    return label, _granted(task, wish)


def load_recipe(source: str) -> Task:
    if source in _BUILT_IN:
        kind, values = _BUILT_IN[source]
        return kind().changed(values)
    path = Path(source).expanduser()
    if not (path.suffix or path.is_file()):
        raise unknown("recipe", source, _BUILT_IN)
    text = read_text(path, MAX_FILE_BYTES)
    try:
        return _from_file(tomllib.loads(text), path.parent)
    except RecursionError:
        raise InputError(f"{source}: values are nested too deeply") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source}: {error}") from None


def load_settings(source: str, steps: int | None = None) -> Settings:
    """A recipe of the small image models."""
    if not isinstance(task := load_recipe(source), Settings):
        raise InputError(f"{source} is not a recipe of the built-in CIFAR models")
    return task.changed({} if steps is None else {"steps": steps})


def _from_file(values: dict[str, Any], folder: Path) -> Task:
    if not values:
        raise InputError("the file has no settings")
    options = {key: values.pop(key, None) for key in ("metric", "minimize", "gpus", "timeout")}
    task: Task
    if "objective" in values:
        place = str(values.pop("objective"))
        task = Objective().running(str(folder / place) if ".py:" in place else place)
    elif (base := str(values.pop("base", "paper")).lower()) in _BUILT_IN:
        task = load_recipe(base)
    else:
        raise unknown("base recipe", base, _BUILT_IN)
    return _granted(task, Wish(settings=values, **options))


def _granted(task: Task, wish: Wish) -> Task:
    task = task.changed(wish.settings).needing(wish.gpus, wish.timeout)
    if isinstance(task, Objective):
        return task.scored_by(wish.metric, wish.minimize)
    if wish.metric or wish.minimize or task.gpus > 1:
        raise InputError("metric, minimize and several GPUs are for an objective of your own")
    return task
