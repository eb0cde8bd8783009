"""A timm model in training."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from timm.optim import RMSpropTF
from torch import Tensor
from torch.nn import functional as F

from actsearch.evaluation.data.dataset import training_size
from actsearch.evaluation.domain import Accumulating, Arrays
from actsearch.evaluation.imagenet.models import build
from actsearch.evaluation.imagenet.stream import shuffled, stream
from actsearch.layers.activation import activations, learned_parameters, param_groups
from actsearch.records import Diverged, Scored, Seeds
from actsearch.space.expression import Expression

if TYPE_CHECKING:
    from actsearch.evaluation.imagenet.task import ImageNet


class Classifier(Accumulating):
    settings: "ImageNet"

    def __init__(
        self,
        settings: "ImageNet",
        expression: Expression,
        seeds: Seeds,
        arrays: Arrays,
        device: torch.device,
    ) -> None:
        model = build(
            settings.model, int(arrays["labels"].max()) + 1, settings.resolution, expression
        )
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        groups = param_groups(model, settings.weight_decay)
        super().__init__(
            settings, model, RMSpropTF(groups, alpha=0.9, eps=1e-3, momentum=0.9), device
        )
        self._arrays, self._seed = arrays, seeds.data
        self._kept = training_size(len(arrays["labels"]), settings.validation)

    def picks(self, first_step: int) -> Iterator[list[tuple[tuple[Tensor, Tensor], int]]]:
        s, files = self.settings, self._arrays["files"]
        draws = shuffled(self._kept, s.batch_size, self._seed, first_step)
        parts = min(-(-s.batch_size // s.micro_batch), s.batch_size // 2)
        for pixels, indices in stream(files, draws, s.resolution, s.smallest_crop):
            labels = torch.from_numpy(self._arrays["labels"][indices])
            pairs = zip(pixels.tensor_split(parts), labels.tensor_split(parts), strict=True)
            yield [(pair, len(pair[1])) for pair in pairs]

    def loss(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return F.cross_entropy(
            self._logits(batch[0]), batch[1].to(self.device), label_smoothing=0.1
        )

    def outcome(self) -> Scored | Diverged:
        arrays, metrics = self._arrays, {}
        splits = {"validation": (arrays["files"][self._kept :], arrays["labels"][self._kept :])}
        if self.settings.test:
            splits["test"] = arrays["test_files"], arrays["test_labels"]
            metrics["test_resolution"] = 1 / len(arrays["test_labels"])
        for name, split in splits.items():
            if np.isinf(ranks := self._ranks(*split)).all():
                return Diverged("the trained network's outputs are not finite")
            metrics[f"{name}_accuracy"], metrics[f"{name}_top5"] = (
                float((ranks <= k).mean()) for k in (1, 5)
            )
        learned = {"parameters": learned_parameters(activations(self.model))}
        return Scored(metrics["validation_accuracy"], metrics, (), learned)

    def _logits(self, pixels: Tensor) -> Tensor:
        x = pixels.to(self.device).permute(0, 3, 1, 2).float().div_(127.5).sub_(1)
        return self.model(x).float()

    @torch.no_grad()
    def _ranks(self, files: NDArray, labels: NDArray) -> NDArray:
        """Of each image's true class, from 1; infinite where a logit is not finite."""
        self.model.eval()
        batches = np.array_split(np.arange(len(files)), -(-len(files) // self.settings.micro_batch))
        ranks = []
        for pixels, indices in stream(
            files, ((b, None) for b in batches), self.settings.resolution
        ):
            with self.autocast():
                logits = self._logits(pixels).cpu()
            truth = torch.from_numpy(labels[indices])[:, None]
            places = logits.argsort(dim=1, descending=True, stable=True).argsort(1).gather(1, truth)
            ranks.append((places[:, 0] + 1.0).where(logits.isfinite().all(1), torch.inf))
        self.model.train()
        return torch.cat(ranks).numpy()
