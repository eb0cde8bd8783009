"""A labelled set of images, known by the hash of its content."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Dataset:
    """Images are uint8 [count, channels, height, width]; labels count from 0."""

    train_images: NDArray
    train_labels: NDArray
    test_images: NDArray
    test_labels: NDArray
    own: bool = False  # a user's, in the place of the recipe's

    @property
    def arrays(self) -> dict[str, NDArray]:
        return {name: getattr(self, name) for name in list(self.__dataclass_fields__)[:4]}

    @cached_property
    def hash(self) -> str:
        digest = hashlib.sha256()
        for array in self.arrays.values():
            digest.update(repr(array.shape).encode())
            digest.update(np.ascontiguousarray(array, "<u4" if array.max() > 255 else "u1").data)
        return digest.hexdigest()

    def training_size(self, validation: float) -> int:
        return training_size(len(self.train_labels), validation)


def training_size(total: int, validation: float) -> int:
    return total - max(1, round(total * validation))


def digits() -> Dataset:
    """scikit-learn's 8×8 digits (Alpaydin and Kaynak, 1998). The last 297 are the test split."""
    from sklearn.datasets import load_digits

    bunch = load_digits()
    images = (bunch.images[:, None] * 15).astype(np.uint8)
    labels = bunch.target.astype(np.uint8)
    return Dataset(images[:1500], labels[:1500], images[1500:], labels[1500:])
