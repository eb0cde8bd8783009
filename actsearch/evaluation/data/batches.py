"""Images that stay on the device, and are cropped, flipped and normalised a batch at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from actsearch.evaluation.data.dataset import training_size
from actsearch.evaluation.settings import Settings

_WORD = 4  # a pixel is one 32-bit word, so that one gather moves all its channels


@dataclass(frozen=True)
class Split:
    pixels: Tensor  # int32 [images, height·width + 1]; the extra pixel is the padding's colour
    labels: Tensor


class Images:
    """A data set at one resolution, split into training, validation and test images."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray],
        resolution: int,
        validation: float,
        device: torch.device,
        positive: int = -1,
    ) -> None:
        self.resolution, self.device, self._positive = resolution, device, positive
        images = _shrink(arrays["train_images"], resolution)
        labels = arrays["train_labels"]
        self.channels, self.classes = images.shape[1], int(labels.max()) + 1 if positive < 0 else 2
        kept = training_size(len(labels), validation)
        sample = images[: kept : max(1, kept // 2000)]
        # A whole-numbered mean makes the padding exactly 0 once normalised.
        self._colour = np.rint(sample.mean((0, 2, 3))).astype(np.uint8)
        deviation = np.maximum(sample.std((0, 2, 3)), 1)
        self._mean, self._scale = (
            torch.tensor(np.tile(np.resize(v, _WORD), resolution**2), dtype=torch.float32).to(
                device
            )
            for v in (self._colour, 1 / deviation)
        )
        self.train = self._split(images[:kept], labels[:kept])
        self.validation = self._split(images[kept:], labels[kept:])
        self._arrays = arrays

    def test(self) -> Split:
        images = _shrink(self._arrays["test_images"], self.resolution)
        return self._split(images, self._arrays["test_labels"])

    def normalize(self, pixels: Tensor, dtype: torch.dtype) -> Tensor:
        """From [batch, height·width] words to channels-last images."""
        values = pixels.view(torch.uint8).float().sub_(self._mean).mul_(self._scale).to(dtype)
        values = values.view(-1, self.resolution, self.resolution, _WORD)[..., : self.channels]
        return values.contiguous().permute(0, 3, 1, 2)

    def in_order(self, split: Split, size: int, dtype: torch.dtype) -> Iterator[Tensor]:
        for pixels in split.pixels.split(size):
            yield self.normalize(pixels[:, :-1].contiguous(), dtype)

    def _split(self, images: NDArray, labels: NDArray) -> Split:
        words = np.zeros((len(images), self.resolution**2 + 1, _WORD), np.uint8)
        for channel in range(self.channels):
            words[:, :-1, channel] = images[:, channel].reshape(len(images), -1)
        words[:, -1, : self.channels] = self._colour
        pixels = torch.from_numpy(words.view(np.int32)[..., 0])
        labels = labels if self._positive < 0 else labels == self._positive
        return Split(pixels.to(self.device), torch.tensor(labels).long().to(self.device))


class Batches:
    """Training batches. A step's batch depends on the seed and the step alone."""

    def __init__(self, images: Images, settings: Settings, seed: int, dtype: torch.dtype) -> None:
        self._images, self._size, self._seed, self._dtype = images, settings.batch_size, seed, dtype
        views = _views(images.resolution, settings.crop, settings.flip)
        self._views = torch.from_numpy(views).to(images.device)

    def picks(self, first_step: int) -> Iterator[Tensor]:
        """For each step, [2, batch]: which images, and which crop and flip of each."""
        available = len(self._images.train.labels)
        per_epoch = available // self._size
        first_epoch, skipped = divmod(first_step, per_epoch)
        for epoch in count(first_epoch):
            rng = np.random.default_rng([self._seed, epoch])
            drawn = np.stack(
                [rng.permutation(available), rng.integers(len(self._views), size=available)]
            )
            picks = torch.from_numpy(drawn[:, : per_epoch * self._size]).to(self._images.device)
            yield from picks.view(2, per_epoch, self._size).unbind(1)[skipped:]
            skipped = 0

    def batch(self, picks: Tensor) -> tuple[Tensor, Tensor]:
        train, (which, view) = self._images.train, picks
        pixels = train.pixels.index_select(0, which).gather(1, self._views.index_select(0, view))
        return self._images.normalize(pixels, self._dtype), train.labels[which]


def _shrink(images: NDArray, resolution: int) -> NDArray:
    factor = images.shape[-1] // resolution
    if factor == 1:
        return images
    total = np.full((*images.shape[:2], resolution, resolution), factor**2 // 2, np.uint16)
    for row, column in np.ndindex(factor, factor):
        total += images[..., row::factor, column::factor]
    return (total // factor**2).astype(np.uint8)


def _views(size: int, crop: int, flip: bool) -> NDArray:
    """[views, height·width]: the pixel that each crop and flip puts in each place."""
    padded = np.pad(np.arange(size * size).reshape(size, size), crop, constant_values=size * size)
    crops = np.lib.stride_tricks.sliding_window_view(padded, (size, size))
    views = np.stack([crops, crops[..., ::-1]] if flip else [crops])
    return views.reshape(-1, size * size)
