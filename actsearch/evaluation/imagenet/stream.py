"""List a tree of images once, and decode them on several threads, a few batches ahead."""

import hashlib
import math
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from actsearch.errors import InputError
from actsearch.evaluation.data import own

AHEAD = 2  # batches
_CHUNK = 16  # images that a thread takes at a time
_CENTRE = 0.875  # of the shorter side, for evaluation

Draws = tuple[NDArray, NDArray | None]  # indices, and for random crops five numbers in 0..1 each


class Listing:
    """Known by its files' names and sizes: reading a million images to hash them takes an hour."""

    def __init__(self, place: Any) -> None:
        root = Path(place).expanduser().resolve() if isinstance(place, str) else None
        if not (root and (parts := own.folder_parts(root))):
            raise InputError("this recipe needs --data: a folder of images for each class")
        data = own.split([(np.array([*map(os.fsencode, files)]), names) for files, names in parts])
        self.arrays = {"files": data.train_images, "labels": data.train_labels}
        self.arrays |= {"test_files": data.test_images, "test_labels": data.test_labels}
        digest, start = hashlib.sha256(), len(os.fsencode(root))
        for file in np.concatenate([data.train_images, data.test_images]).tolist():
            digest.update(b"%b %d\0" % (file[start:], os.stat(file).st_size))  # noqa: PTH116
        self.hash = digest.hexdigest()


def shuffled(available: int, size: int, seed: int, first_step: int) -> Iterator[Draws]:
    first_epoch, skipped = divmod(first_step, per_epoch := available // size)
    for epoch in count(first_epoch):
        order = np.random.default_rng([seed, epoch]).permutation(available)
        for step in range(skipped, per_epoch):
            numbers = np.random.default_rng([seed, epoch, step + 1]).random((size, 5))
            yield order[step * size : (step + 1) * size], numbers
        skipped = 0


def stream(
    files: NDArray, draws: Iterable[Draws], side: int, smallest: float = 1.0
) -> Iterator[tuple[torch.Tensor, NDArray]]:
    """Each batch as uint8 [images, side, side, 3], with its indices."""

    def decode(batch: NDArray, indices: NDArray, numbers: NDArray | None, start: int) -> None:
        for i in range(start, min(start + _CHUNK, len(batch))):
            path = os.fsdecode(files[indices[i]])
            batch[i] = (
                _centre(path, side) if numbers is None else _crop(path, side, smallest, *numbers[i])
            )

    def finished() -> tuple[torch.Tensor, NDArray]:
        batch, indices, futures = pending.popleft()
        for future in futures:
            future.result()
        return torch.from_numpy(batch), indices

    pending: deque[tuple[NDArray, NDArray, list[Future]]] = deque()
    threads = ThreadPoolExecutor(torch.get_num_threads())
    try:
        for indices, numbers in draws:
            batch = np.empty((len(indices), side, side, 3), np.uint8)
            starts = range(0, len(indices), _CHUNK)
            futures = [threads.submit(decode, batch, indices, numbers, start) for start in starts]
            pending.append((batch, indices, futures))
            if len(pending) > AHEAD:
                yield finished()
        while pending:
            yield finished()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _centre(path: str, side: int) -> Image.Image:
    image = own.open_image(path, math.ceil(side / _CENTRE))
    size = _CENTRE * min(image.size)
    return _resized(image, side, size, size, 0.5, 0.5)


def _crop(path: str, side: int, smallest: float, *numbers: float) -> Image.Image:
    area, aspect, across, down, flip = numbers
    area, stretch = smallest + (1 - smallest) * area, (4 / 3) ** (aspect - 0.5)
    image = own.open_image(path, math.ceil(side / math.sqrt(area)))
    size = math.sqrt(area * image.width * image.height)
    width, height = min(size * stretch, image.width), min(size / stretch, image.height)
    image = _resized(image, side, width, height, across, down)
    return image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if flip < 0.5 else image


def _resized(
    image: Image.Image, side: int, width: float, height: float, across: float, down: float
) -> Image.Image:
    left, top = across * (image.width - width), down * (image.height - height)
    box = left, top, min(left + width, image.width), min(top + height, image.height)
    return image.resize((side, side), Image.Resampling.BILINEAR, box)
