"""One child network with its data and optimiser."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from actsearch.evaluation import predictions
from actsearch.evaluation.data.batches import Batches, Images, Split
from actsearch.evaluation.models.build import build_model
from actsearch.evaluation.optimizer import FlatSGD
from actsearch.evaluation.settings import Settings
from actsearch.layers import histograms
from actsearch.layers.activation import Activation, activations, learned_parameters
from actsearch.layers.site import Site
from actsearch.layers.towers import Values, freeze
from actsearch.records import Diverged, Scored, Seeds
from actsearch.space.expression import Expression

DTYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}
_SAMPLE = 16  # images, for the histogram of pre-activations


class Child:
    def __init__(
        self,
        expression: Expression,
        settings: Settings,
        seeds: Seeds,
        images: Images,
        frozen: Values | None = None,
        **site_options: bool,
    ) -> None:
        """With `frozen`, the optimiser leaves the function alone: at these values, or its start."""
        self.expression, self.settings, self.images = expression, settings, images
        self.dtype, self.device = DTYPES[settings.precision], images.device
        network, users = Activation(expression), Counter[Activation]()

        def site(channels: int) -> Site:
            made = Site(expression, channels, **site_options)
            if settings.sharing != "channel":
                made.activation = Activation(expression) if settings.sharing == "layer" else network
                users[made.activation] += channels
            made.activation.requires_grad_(frozen is None)
            return made

        self.model = build_model(settings, site, images.channels, images.classes, seeds.weights)
        freeze(self.model.to(images.device), frozen or {})
        shared: dict[Tensor, int] = {p: n for f, n in users.items() for p in f.parameters()}
        self.optimizer = FlatSGD(self.model, settings, self.dtype, shared)
        self.batches = Batches(images, settings, seeds.data, self.dtype)
        self.captured: Callable[[Tensor, Tensor], Tensor] | None = None  # the step as a CUDA graph

    def picks(self, first_step: int) -> Iterator[Tensor]:
        return self.batches.picks(first_step)

    def loss(self, picks: Tensor) -> Tensor:
        x, labels = self.batches.batch(picks)
        return F.cross_entropy(self.model(x), labels)

    def step(self, picks: Tensor, rate: Tensor) -> Tensor:
        """Train on one batch and return its loss. Nothing here waits for the device."""
        if self.captured:
            return self.captured(picks, rate)
        loss = self.loss(picks)
        self.optimizer.step(torch.autograd.grad(loss, self.optimizer.parameters), rate)
        return loss.detach()

    def outcome(self) -> Scored | Diverged:
        self.model.eval()
        layers = activations(self.model)
        sample = next(self.images.in_order(self.images.validation, _SAMPLE, self.dtype))
        spread = histograms.of_parameters(layers) | {"x": histograms.of_inputs(self.model, sample)}
        artifacts = {"parameters": learned_parameters(layers), "histograms": spread}
        splits = {"validation": self.images.validation}
        splits |= {"test": self.images.test()} if self.settings.test else {}
        found = {name: (self._predict(s), s.labels.cpu().numpy()) for name, s in splits.items()}
        self.model.train()
        return judge(self.settings, found, artifacts)

    @torch.no_grad()
    def _predict(self, split: Split) -> NDArray:
        batches = self.images.in_order(split, self.settings.batch_size, self.dtype)
        logits = torch.cat([self.model(x) for x in batches])
        return logits.softmax(1).where(logits.isfinite().all(1, True), torch.nan).cpu().numpy()

    def state(self) -> list[Tensor]:
        return [self.optimizer.weights, self.optimizer.velocity, *self.model.buffers()]

    def restore(self, tensors: list[Tensor]) -> None:
        for mine, saved in zip(self.state(), tensors, strict=True):
            mine.copy_(saved)
        self.optimizer.publish()


def judge(
    settings: Settings, splits: Mapping[str, tuple[NDArray, NDArray]], artifacts: dict
) -> Scored | Diverged:
    """From each split's probabilities and labels."""
    if np.isnan(splits["validation"][0]).all():
        return Diverged("the trained network's outputs are not finite")
    metrics: dict = {}
    for name, (probabilities, labels) in splits.items():
        metrics |= {f"{name}_{k}": v for k, v in predictions.quality(probabilities, labels).items()}
    if settings.test:
        metrics["test_resolution"] = 1 / len(splits["test"][1])
    if settings.predicting:
        artifacts = artifacts | {"predictions": predictions.pack(splits)}
    return Scored(metrics[f"validation_{settings.score_name}"], metrics, (), artifacts)
