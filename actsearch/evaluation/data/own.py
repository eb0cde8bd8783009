"""A user's own images: a folder for each class, or arrays."""

import os
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from actsearch.errors import InputError
from actsearch.evaluation.data.dataset import Dataset

MAX_BYTES = 8_000_000_000  # of pixels at the recipe's resolution, or of a file's arrays
TEST_SHARE = 0.1

_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
_NAMES = (
    ("images", "labels"),
    ("x", "y"),
    ("x_train", "y_train"),
    ("train_images", "train_labels"),
)
_TEST_NAMES = (("x_test", "y_test"), ("test_images", "test_labels"))

Labelled = tuple[NDArray, NDArray]


def read(place: Path, side: int) -> Dataset | None:
    """None unless `place` is a file of arrays, or has a folder of images for each class."""
    if place.suffix.lower() == ".npz":
        return from_arrays(_npz(place), side)
    parts = [(_decoded(files, side), names) for files, names in folder_parts(place)]
    return split(parts) if parts else None


def folder_parts(place: Path) -> list[tuple[list[str], NDArray]]:
    """The training files with their classes' names, and then the test files if there are any."""
    train = _part(place, "train")
    test = train and (_part(place, "test") or _part(place, "val", "valid", "validation"))
    parts = [_class_files(folder) for folder in (train or place, test) if folder]
    return [
        ([*chain(*part.values())], np.repeat([*part], [*map(len, part.values())]))
        for part in parts
        if part and len(parts[0]) > 1
    ]


def _class_files(folder: Path) -> dict[str, list[str]]:
    """By class name. Hidden files and folders, and files of other kinds, are passed over."""
    classes: dict[str, list[str]] = {}
    for child in sorted(folder.iterdir()) if folder.is_dir() else ():
        for parent, folders, names in () if _hidden(child.name) else os.walk(child):
            folders[:] = sorted(name for name in folders if not _hidden(name))
            for name in sorted(names):
                if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                    classes.setdefault(child.name, []).append(f"{parent}/{name}")
    return classes


def open_image(path: str, side: int) -> Image.Image:
    """Upright and in RGB. A JPEG is decoded at no more than is needed for `side` pixels."""
    try:
        with Image.open(path) as image:
            image.draft("RGB", (side, side))
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I"):  # converting 16 bits would clip them
                return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8)).convert("RGB")
            return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from None


def from_arrays(arrays: Sequence[Any], side: int) -> Dataset:
    """Images and labels, and optionally test images and labels."""
    if len(arrays) not in (2, 4):
        raise InputError("data is (images, labels), with or without (test images, test labels)")
    given = [np.asarray(array) for array in arrays]
    for images, labels in zip(given[::2], given[1::2], strict=True):
        if images.ndim not in (3, 4) or images.dtype.kind not in "buif" or not images.size:
            raise InputError(
                f"images need 3 or 4 axes of numbers, not {images.dtype}{images.shape}"
            )
        if labels.size != len(images) or (labels.dtype.kind == "f" and (labels % 1).any()):
            raise InputError(
                f"{len(images):,} images need as many class labels, not {labels.shape}"
            )
        if not np.isfinite(images).all():
            raise InputError("the images hold NaN or infinity")
    span = (0, 255) if given[0].dtype == np.uint8 else (given[0].min(), given[0].max())
    pairs = zip(given[::2], given[1::2], strict=True)
    return split([(_fitted(x, side, *map(float, span)), y.reshape(-1)) for x, y in pairs])


def _hidden(name: str) -> bool:
    return name.startswith((".", "__"))


def _part(place: Path, *names: str) -> Path | None:
    folders = {child.name.lower(): child for child in place.glob("*/") if child.is_dir()}
    return next((folders[name] for name in names if name in folders), None)


def _decoded(files: list[str], side: int) -> NDArray:
    _check_size(len(files) * 3 * side**2)
    images = np.empty((len(files), 3, side, side), np.uint8)

    def decode(indices: NDArray) -> None:
        for index in indices:
            square = ImageOps.fit(open_image(files[index], side), (side, side))
            images[index] = np.asarray(square).transpose(2, 0, 1)

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(decode, np.array_split(np.arange(len(files)), 64)))
    return images


def _npz(path: Path) -> list[NDArray]:
    try:
        with np.load(path, allow_pickle=False) as file:
            _check_size(sum(member.file_size for member in file.zip.infolist()))
            keys = {key.lower(): key for key in file}
            train, test = (
                next((pair for pair in pairs if keys.keys() >= set(pair)), ())
                for pairs in (_NAMES, _TEST_NAMES)
            )
            if not train:
                raise InputError(f"it needs arrays named images and labels, and has {list(file)}")
            return [file[keys[name]] for name in (*train, *test)]
    except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"the images take {size / 1e9:.0f} GB; the limit is {MAX_BYTES / 1e9:g}")


def _fitted(images: NDArray, side: int, low: float, high: float) -> NDArray:
    """As uint8 [count, channels, side, side], cut to a square around the centre."""
    images = images[:, None] if images.ndim == 3 else images
    images = images.transpose(0, 3, 1, 2) if images.shape[3] < images.shape[1] else images
    count, channels, height, width = images.shape
    if channels > 4:
        raise InputError(f"images have 1 to 4 channels, first or last, not {channels}")
    _check_size(count * channels * side**2)
    top, left = (height - (size := min(height, width))) // 2, (width - size) // 2
    fitted = []
    for chunk in np.array_split(
        images[..., top : top + size, left : left + size], -(-count // 256)
    ):
        scaled = (torch.tensor(chunk.astype(np.float32)) - low) * (255 / ((high - low) or 1))
        resized = torch.nn.functional.interpolate(scaled, side, mode="bilinear", antialias=True)
        fitted.append(resized.round().clamp(0, 255).to(torch.uint8).numpy())
    return np.concatenate(fitted)


def split(parts: list[Labelled]) -> Dataset:
    """Number the classes, mix them, and hold out a test split if there is no second part."""
    (images, names), *tests = parts
    classes, labels = np.unique(names, return_inverse=True)
    if not 2 <= len(classes) <= len(labels) / 2:
        raise InputError(f"{len(labels):,} images in {len(classes):,} classes are too few")
    order = _stratified(labels)
    if not tests:
        order, held = np.split(order, [len(order) - max(1, round(TEST_SHARE * len(order)))])
        return Dataset(images[order], labels[order], images[held], labels[held])
    test_images, test_names = tests[0]
    if strangers := set(test_names.tolist()) - set(classes.tolist()):
        raise InputError(f"the test class {min(strangers)!r} has no training images")
    if test_images.shape[1:] != images.shape[1:]:
        raise InputError("the training and test images have different numbers of channels")
    return Dataset(images[order], labels[order], test_images, np.searchsorted(classes, test_names))


def _stratified(labels: NDArray) -> NDArray:
    """A seeded order in which every stretch, and so each split from the end, is a fair mix."""
    shuffled = np.random.RandomState(0).permutation(len(labels))  # its stream never changes
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    places = np.concatenate([(np.arange(n) + 0.5) / n for n in np.bincount(labels)])
    return by_class[np.argsort(places, kind="stable")]
