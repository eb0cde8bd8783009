"""The settings of an image-classification recipe."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

from actsearch.errors import InputError, unknown
from actsearch.records import Recipe

TASK = "images"
NUMERICS = 1  # raise it with any change that makes new scores incomparable with stored ones

# A family's depth is `layers`·n + `extra` for n blocks in each of its three stages.
DEPTHS = {
    "resnet": (6, 2),
    "preact": (6, 2),
    "bottleneck": (9, 2),
    "wide": (6, 4),
    "densenet": (3, 4),
    "densenet-bc": (6, 4),
}
_SYMMETRIC = ("resnet", "preact", "bottleneck", "wide", "densenet", "densenet-bc")
_CHOICES = {
    "dataset": ("cifar10", "cifar100", "digits"),
    "model": tuple(DEPTHS),
    "init": ("he", "lecun"),
    "precision": ("auto", "bf16", "fp32"),
    "resolution": (8, 16, 32),
}
_RANGES = {
    "validation": (0.001, 0.9),
    "crop": (0, 8),
    "depth": (7, 2000),
    "width": (0.125, 256),
    "steps": (1, 100_000_000),
    "batch_size": (2, 16_384),
    "learning_rate": (1e-8, 100),
    "momentum": (0, 0.9999),
    "weight_decay": (0, 1),
    "warmup": (0, 1),
    "decay": (0, 1),
    "card_share": (0.01, 1),
}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@dataclass(frozen=True)
class Settings:
    """The defaults are the `paper` recipe. Stored recipes omit them, so they must never change."""

    dataset: str = "cifar10"
    resolution: int = 32
    validation: float = 0.1  # the share held out from the end of the training set
    crop: int = 4
    flip: bool = True
    model: str = "resnet"
    depth: int = 20
    width: float = 1.0  # a factor on the channels, or a DenseNet's growth rate
    init: str = "he"
    steps: int = 10_000
    batch_size: int = 128
    learning_rate: float = 0.1
    momentum: float = 0.9
    nesterov: bool = True
    weight_decay: float = 5e-4
    warmup: float = 0.05  # like the milestones, a share of the steps
    milestones: tuple[float, ...] = ()  # where the rate is multiplied by `decay`; none is cosine
    decay: float = 0.1
    precision: str = "auto"
    card_share: float = 0.0  # of a GPU that a trial needs; it changes no score, so is not hashed
    # Filled in by the product.
    test: bool = False
    data_hash: str = ""
    numerics: int = 0

    @classmethod
    def of(cls, recipe: Recipe) -> "Settings":
        stored = dict(recipe.settings)
        stored["milestones"] = tuple(stored.get("milestones", ()))
        return cls(**stored)

    def recipe(self) -> Recipe:
        changed = {k: v for k, v in asdict(self).items() if v != getattr(Settings, k)}
        changed.pop("card_share", None)
        if self.milestones:
            changed["milestones"] = list(self.milestones)
        return Recipe(TASK, changed)

    @property
    def blocks(self) -> int:
        layers, extra = DEPTHS[self.model]
        return (self.depth - extra) // layers

    @property
    def symmetric(self) -> bool:
        """Whether f(x) and -f(-x) train alike. Max-pooling or a one-sided start would break it."""
        return self.model in _SYMMETRIC

    def rate(self, step: int) -> float:
        warm = (step + 1) / max(1, round(self.warmup * self.steps))
        if self.milestones:
            annealed = self.decay ** sum(step >= m * self.steps for m in self.milestones)
        else:
            annealed = (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * min(warm, annealed)


USER_SETTINGS = tuple(
    f.name for f in fields(Settings) if f.name not in ("test", "data_hash", "numerics")
)


def checked(values: Mapping[str, Any]) -> Settings:
    """Settings from a user's values, or an error that names the one at fault."""
    settings = Settings(**{name: _checked(name, value) for name, value in values.items()})
    layers, extra = DEPTHS[settings.model]
    if settings.blocks < 1 or settings.depth != layers * settings.blocks + extra:
        examples = ", ".join(str(layers * n + extra) for n in (1, 2, 3))
        raise InputError(
            f"the depth of a {settings.model} is {layers}n + {extra} ({examples}…), "
            f"not {settings.depth}"
        )
    if settings.model.startswith("densenet") and not (
        settings.width >= 2 and settings.width.is_integer()
    ):
        raise InputError("a DenseNet's width is its growth rate, a whole number such as 12")
    if settings.dataset == "digits" and settings.resolution != 8:
        raise InputError("the digits are 8 pixels wide: set resolution = 8")
    return settings


def _checked(name: str, value: Any) -> Any:
    if name not in USER_SETTINGS:
        raise unknown("setting", name, USER_SETTINGS)
    if name == "milestones":
        if type(value) not in (list, tuple) or not all(
            type(m) is float and 0 < m < 1 for m in value
        ):
            raise InputError(f"milestones are shares of the steps like [0.5, 0.75], not {value!r}")
        return tuple(sorted(value))
    kind = type(getattr(Settings, name))
    if (kind, type(value)) == (float, int) or (
        (kind, type(value)) == (int, float) and value.is_integer()
    ):
        value = kind(value)
    if type(value) is not kind:
        raise InputError(f"{name} must be {_KINDS[kind]}, not {value!r}")
    if isinstance(value, str):
        value = value.lower().replace("cifar-", "cifar")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise unknown(name, str(value), map(str, _CHOICES[name]))
    if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
        low, high = _RANGES[name]
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value}")
    return value
