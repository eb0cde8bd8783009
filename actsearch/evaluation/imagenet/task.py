"""The settings of an ImageNet recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import torch

from actsearch.errors import InputError
from actsearch.evaluation.data.dataset import training_size
from actsearch.evaluation.domain import Accumulating, Arrays, Domain
from actsearch.evaluation.imagenet.stream import Listing
from actsearch.evaluation.task import Data
from actsearch.records import Seeds
from actsearch.space.expression import Expression

_RANGES = {"resolution": (16, 1024), "micro_batch": (2, 16_384), "smallest_crop": (0.01, 1)}
_USUAL = {"rates": (0.004, 0.012, 0.036)}
_INCEPTION = _USUAL | {"resolution": 299}

RECIPES: dict[str, dict[str, Any]] = {
    "inception-resnet-v2": _INCEPTION | {"model": "inception_resnet_v2"},
    "inception-v4": _INCEPTION | {"model": "inception_v4"},
    "inception-v3": _INCEPTION | {"model": "inception_v3"},
    "mobilenet": _USUAL,
    "nasnet-mobile": _USUAL | {"model": "nasnet_mobile"},
    "imagenet-small": {
        "model": "resnet10t",
        "resolution": 32,
        "smallest_crop": 0.7,
        "steps": 150,
        "batch_size": 64,
        "learning_rate": 0.002,
        "warmup": 0.15,
    },
}


@dataclass(frozen=True, eq=False, kw_only=True)
class ImageNet(Domain):
    kind: ClassVar[str] = "imagenet"
    needs = "timm", "torchvision"
    ranges = _RANGES

    model: str = "mobilenetv1_100"
    resolution: int = 224
    smallest_crop: float = 0.08  # a share of the image's area
    validation: float = 0.02
    steps: int = 500_000
    batch_size: int = 256
    micro_batch: int = 64  # what one pass, and so BatchNorm, sees
    learning_rate: float = 0.012
    warmup: float = 0.03
    weight_decay: float = 1e-5

    @property
    def architecture(self) -> str:
        return self.model

    def check(self) -> None:
        super().check()
        from actsearch.evaluation.imagenet.models import check_name

        check_name(self.model)

    def load(self, place: Any, loaded: dict[Any, Data]) -> Data:
        if self.kind not in loaded:
            loaded[self.kind] = Listing(place)
        return loaded[self.kind]

    def completed(self, data: Listing, fast: Callable[[], str]) -> Self:
        if self.batch_size > (count := training_size(len(data.arrays["labels"]), self.validation)):
            raise InputError(f"batch_size is {self.batch_size}, but only {count} images train")
        return super().completed(data, fast)

    def trainee(
        self, expression: Expression, seeds: Seeds, arrays: Arrays, device: torch.device
    ) -> Accumulating:
        from actsearch.evaluation.imagenet.classifier import Classifier

        return Classifier(self, expression, seeds, arrays, device)
