"""One child network with its data and optimiser."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from actsearch.evaluation.data.batches import Batches, Images, Split
from actsearch.evaluation.models.build import build_model
from actsearch.evaluation.optimizer import FlatSGD
from actsearch.evaluation.settings import Settings
from actsearch.layers.activation import Activation, learned_parameters
from actsearch.layers.site import Site
from actsearch.records import Seeds
from actsearch.space.expression import Expression

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}


class Child:
    def __init__(
        self,
        expression: Expression,
        settings: Settings,
        seeds: Seeds,
        images: Images,
        **site_options: bool,
    ) -> None:
        self.expression, self.settings, self.images = expression, settings, images
        self.dtype = DTYPES[settings.precision]
        site = partial(Site, expression, **site_options)
        self.model = build_model(settings, site, images.channels, images.classes, seeds.weights)
        self.optimizer = FlatSGD(self.model.to(images.device), settings, self.dtype)
        self.batches = Batches(images, settings, seeds.data, self.dtype)
        self.captured: Callable[[Tensor, Tensor], Tensor] | None = None  # the step as a CUDA graph

    def step(self, picks: Tensor, rate: Tensor) -> Tensor:
        """Train on one batch and return its loss. Nothing here waits for the device."""
        if self.captured:
            return self.captured(picks, rate)
        x, labels = self.batches.batch(picks)
        loss = F.cross_entropy(self.model(x), labels)
        self.optimizer.step(torch.autograd.grad(loss, self.optimizer.parameters), rate)
        return loss.detach()

    @torch.no_grad()
    def measure(self, split: Split) -> tuple[float | None, float | None]:
        """Accuracy and loss. An image with a non-finite logit is wrong; None if all have one."""
        self.model.eval()
        batches = self.images.in_order(split, self.settings.batch_size, self.dtype)
        logits = torch.cat([self.model(x) for x in batches])
        self.model.train()
        finite = logits.isfinite().all(1)
        right = int((finite & (logits.argmax(1) == split.labels)).sum())
        loss = F.cross_entropy(logits, split.labels).item()
        accuracy = right / len(logits) if finite.any() else None
        return accuracy, loss if math.isfinite(loss) else None

    def tensors(self) -> list[Tensor]:
        """Everything that training changes."""
        return [self.optimizer.weights, self.optimizer.velocity, *self.model.buffers()]

    def restore(self, tensors: list[Tensor]) -> None:
        for mine, saved in zip(self.tensors(), tensors, strict=True):
            mine.copy_(saved)
        self.optimizer.publish()

    def learned_parameters(self) -> dict[str, list[float]]:
        """For each of the function's parameters, its median at each site."""
        layers = [layer for layer in self.model.modules() if isinstance(layer, Activation)]
        return learned_parameters(layers)
