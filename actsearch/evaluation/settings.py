"""The settings of an image-classification recipe."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from actsearch.errors import InputError, unknown
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.data.sources import load_dataset, own_dataset
from actsearch.evaluation.task import Data, Task
from actsearch.layers.activation import SHARING
from actsearch.layers.towers import LOSSES
from actsearch.records import Evaluator

FEWEST_STEPS = 20  # in a stage of early stopping
CHILDREN_PER_CARD = 4  # while some compile their kernels, the others keep the card busy
NUMERICS = 1  # raise it with any change that makes new scores incomparable with stored ones

# A family's depth is `layers`·n + `extra` for n blocks in each of its three stages.
DEPTHS = {
    "resnet": (6, 2),
    "preact": (6, 2),
    "bottleneck": (9, 2),
    "wide": (6, 4),
    "densenet": (3, 4),
    "densenet-bc": (6, 4),
    "mlp": (1, 0),  # its depth counts the hidden layers
}
_SYMMETRIC = ("resnet", "preact", "bottleneck", "wide", "densenet", "densenet-bc", "mlp")
_CHOICES = {
    "dataset": ("cifar10", "cifar100", "digits", "own"),
    "model": tuple(DEPTHS),
    "init": ("he", "lecun"),
    "sharing": SHARING,
    "tower_loss": LOSSES,
    "tower_start": ("same", "different"),
    "precision": ("auto", "bf16", "fp32"),
    "resolution": (8, 16, 32, 64, 128),
}
_RANGES = {
    "validation": (0.001, 0.9),
    "crop": (0, 8),
    "positive": (-1, 100_000),
    "ensemble": (1, 64),
    "towers": (0, 8),
    "tower_rate": (1e-8, 1),
    "depth": (1, 2000),
    "width": (0.125, 256),
    "steps": (1, 100_000_000),
    "batch_size": (2, 16_384),
    "learning_rate": (1e-8, 100),
    "momentum": (0, 0.9999),
    "weight_decay": (0, 1),
    "warmup": (0, 1),
    "decay": (0, 1),
}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@dataclass(frozen=True, eq=False)
class Settings(Task):
    """The defaults are the `paper` recipe. Stored recipes omit them, so they must never change."""

    kind: ClassVar[str] = "images"

    dataset: str = "cifar10"
    resolution: int = 32
    validation: float = 0.1  # the share held out from the end of the training set
    positive: int = -1  # the class to tell from all others, in a binary task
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
    sharing: str = "channel"
    ensemble: int = 1
    towers: int = 0  # in a first pass that learns the function's parameters; 0 is no such pass
    tower_loss: str = "l2"
    tower_start: str = "same"  # their initial weights
    tower_rate: float = 0.02  # Adam's, for the function's parameters
    # Filled in by the product.
    test: bool = False
    data_hash: str = ""
    numerics: int = 0

    @property
    def blocks(self) -> int:
        layers, extra = DEPTHS[self.model]
        return (self.depth - extra) // layers

    @property
    def symmetric(self) -> bool:
        """Whether f(x) and -f(-x) train alike. Max-pooling or a one-sided start would break it."""
        return self.model in _SYMMETRIC

    @property
    def share(self) -> float:
        """A child of up to twice the size of `paper`'s shares a card."""

        def size(s: Settings) -> float:
            return s.depth * s.width * s.batch_size * s.resolution**2

        return self.gpus or (1 / CHILDREN_PER_CARD if size(self) <= 2 * size(Settings()) else 1)

    @property
    def score_name(self) -> str:
        """With rare positives, accuracy hardly depends on the model."""
        return "accuracy" if self.positive < 0 else "auc"

    @property
    def architecture(self) -> str:
        return f"{self.model} {self.depth} {self.width}"

    @property
    def tuning(self) -> tuple[float, str]:
        return self.learning_rate, self.init

    def changed(self, values: Mapping[str, Any]) -> Self:
        return _consistent(replace(self, **{k: _checked(k, v) for k, v in values.items()}))

    def shortened(self, share: float) -> Self | None:
        steps = round(self.steps * share)
        return replace(self, steps=steps) if steps >= FEWEST_STEPS else None

    def for_selu(self) -> list[Self]:
        return [replace(self, init=str(init)) for init in _CHOICES["init"]]

    def tested(self) -> Self:
        return replace(self, test=True)

    def evaluator(self, device: str, threads: int) -> Evaluator:
        from actsearch.evaluation.evaluator import ImageEvaluator

        return ImageEvaluator(device, threads)

    def estimate(self, data: Dataset, device: str, threads: int) -> float:
        from actsearch.evaluation.evaluator import ImageEvaluator

        return ImageEvaluator(device, threads).estimate(self, data)

    def load(self, place: Any, loaded: dict[Any, Data]) -> Data:
        key = self.dataset, self.resolution
        if key not in loaded and (own := own_dataset(place, self.resolution)):
            loaded[key] = own
        if key not in loaded and self.dataset not in loaded:
            loaded[self.dataset] = load_dataset(self.dataset, place)
        return loaded.get(key) or loaded[self.dataset]

    def completed(self, data: Dataset, fast: Callable[[], str]) -> Self:
        available = data.training_size(self.validation)
        if self.batch_size > available:
            raise InputError(f"batch_size is {self.batch_size}, but only {available} images train")
        if self.resolution > (side := data.train_images.shape[-1]):
            raise InputError(f"resolution is {self.resolution}, but the images are {side} wide")
        held = data.train_labels[available:], data.test_labels, data.train_labels[:available]
        if self.positive >= 0 and not all(self.positive in labels for labels in held):
            raise InputError(f"positive is {self.positive}, but not every split has that class")
        precision = fast() if self.precision == "auto" else self.precision
        pins = {"dataset": "own" if data.own else self.dataset, "precision": precision}
        return replace(self, **pins, data_hash=data.hash, numerics=NUMERICS)  # type: ignore[arg-type]

    def pinned_like(self, earlier: Task) -> Self:
        if not isinstance(earlier, Settings):
            return self
        return replace(
            self,
            dataset="own" if earlier.dataset == "own" else self.dataset,
            precision=earlier.precision if self.precision == "auto" else self.precision,
            data_hash=earlier.data_hash,
            numerics=earlier.numerics,
        )

    def rate(self, step: int) -> float:
        warm = (step + 1) / max(1, round(self.warmup * self.steps))
        if self.milestones:
            annealed = self.decay ** sum(step >= m * self.steps for m in self.milestones)
        else:
            annealed = (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.learning_rate * min(warm, annealed)


USER_SETTINGS = tuple(
    f.name
    for f in fields(Settings)
    if f.compare and f.name not in ("test", "data_hash", "numerics", "predicting", "replica")
)


def _consistent(settings: Any) -> Any:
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
    if settings.towers == 1:
        raise InputError("towers is 0, or at least 2: one tower has nothing to disagree with")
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
