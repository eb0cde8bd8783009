"""The settings of an image-classification recipe."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from actsearch.errors import InputError
from actsearch.evaluation.builtin import BuiltIn
from actsearch.evaluation.data.dataset import Dataset
from actsearch.evaluation.data.sources import load_dataset, own_dataset
from actsearch.evaluation.task import Data, Task
from actsearch.layers.activation import SHARING
from actsearch.layers.towers import LOSSES
from actsearch.records import Evaluator

CHILDREN_PER_CARD = 4  # while some compile their kernels, the others keep the card busy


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
_CHOICES: dict[str, tuple] = {
    "dataset": ("cifar10", "cifar100", "digits", "own"),
    "model": tuple(DEPTHS),
    "init": ("he", "lecun"),
    "sharing": SHARING,
    "tower_loss": LOSSES,
    "tower_start": ("same", "different"),
    "resolution": (8, 16, 32, 64, 128),
}
_RANGES = {
    "crop": (0, 8),
    "positive": (-1, 100_000),
    "ensemble": (1, 64),
    "towers": (0, 8),
    "tower_rate": (1e-8, 1),
    "depth": (1, 2000),
    "width": (0.125, 256),
    "momentum": (0, 0.9999),
    "decay": (0, 1),
}


@dataclass(frozen=True, eq=False)
class Settings(BuiltIn):
    """The defaults are the `paper` recipe."""

    kind: ClassVar[str] = "images"
    choices = _CHOICES
    ranges = _RANGES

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
    batch_size: int = 128
    momentum: float = 0.9
    nesterov: bool = True
    weight_decay: float = 5e-4
    milestones: tuple[float, ...] = ()  # shares of the steps that apply `decay`; none is cosine
    decay: float = 0.1
    sharing: str = "channel"
    ensemble: int = 1
    towers: int = 0  # in a first pass that learns the function's parameters; 0 is no such pass
    tower_loss: str = "l2"
    tower_start: str = "same"  # their initial weights
    tower_rate: float = 0.02  # Adam's, for the function's parameters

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

    def for_selu(self) -> list[Self]:
        return [replace(self, init=str(init)) for init in _CHOICES["init"]]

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
        return replace(super().completed(data, fast), dataset="own" if data.own else self.dataset)

    def pinned_like(self, earlier: Task) -> Self:
        own = isinstance(earlier, Settings) and earlier.dataset == "own"
        return replace(super().pinned_like(earlier), dataset="own" if own else self.dataset)

    def annealed(self, step: int) -> float:
        passed = sum(step >= share * self.steps for share in self.milestones)
        return self.decay**passed if self.milestones else super().annealed(step)

    def check(self) -> None:
        layers, extra = DEPTHS[self.model]
        if self.blocks < 1 or self.depth != layers * self.blocks + extra:
            examples = ", ".join(str(layers * n + extra) for n in (1, 2, 3))
            raise InputError(
                f"the depth of a {self.model} is {layers}n + {extra} ({examples}…), "
                f"not {self.depth}"
            )
        if self.model.startswith("densenet") and not (self.width >= 2 and self.width.is_integer()):
            raise InputError("a DenseNet's width is its growth rate, a whole number such as 12")
        if self.towers == 1:
            raise InputError("towers is 0, or at least 2: one tower has nothing to disagree with")
        if self.dataset == "digits" and self.resolution != 8:
            raise InputError("the digits are 8 pixels wide: set resolution = 8")
