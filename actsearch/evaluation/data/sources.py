"""Find a recipe's data set: a copy that the user has comes before a download."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import platformdirs

from actsearch.errors import InputError
from actsearch.evaluation.data import cifar, own
from actsearch.evaluation.data.dataset import Dataset, digits
from actsearch.evaluation.data.download import download

CIFAR_SITE = "https://www.cs.toronto.edu/~kriz/"

_log = logging.getLogger(__name__)


def own_dataset(place: str | Sequence | None, side: int) -> Dataset | None:
    """None unless `place` is a user's own data: arrays, a file of them, or folders of images."""
    if not place:
        return None
    dataset: Dataset | None
    if isinstance(place, str):
        path = Path(place).expanduser()
        has_cifar = path.is_dir() and any(cifar.find(v, path) for v in cifar.VERSIONS.values())
        dataset = None if has_cifar else own.read(path, side)
    else:
        dataset = own.from_arrays(place, side)
    if dataset is None:
        return None
    sizes = len(dataset.train_labels), dataset.train_labels.max() + 1, len(dataset.test_labels)
    _log.info("Using your own data: %d images in %d classes, and %d for the test", *sizes)
    return replace(dataset, own=True)


def load_dataset(name: str, place: str | None = None) -> Dataset:
    if name == "own":
        missing = f"{place} has none" if place else "give --data"
        raise InputError(f"the recipe needs your own images, in a folder for each class: {missing}")
    if name == "digits":
        return digits()
    version = cifar.VERSIONS[name]
    dataset = cifar.read(version, _given(version, place) if place else _usual(version))
    sizes = len(dataset.train_labels), len(dataset.test_labels)
    if sizes != (50_000, 10_000):
        _log.warning("This is a slice of %s: %d training and %d test images", version.title, *sizes)
    return dataset


def _given(version: cifar.Cifar, place: str) -> Path:
    path = Path(place).expanduser()
    if found := cifar.find(version, path):
        return found
    if not path.exists():
        raise InputError(f"the data path {place} does not exist; leave out --data to download")
    expected = ", ".join((*version.folders, *version.archives))
    raise InputError(
        f"no {version.title} in {place}: looked for its batch files and {expected}, "
        "and for a folder of images for each class"
    )


def _usual(version: cifar.Cifar) -> Path:
    cache = platformdirs.user_cache_path("actsearch")
    for folder in (Path("data"), cache):
        if folder.is_dir() and (found := cifar.find(version, folder)):
            return found
    archive = cache / version.archives[0]
    _log.info("Downloading %s to %s", version.title, cache)
    download(CIFAR_SITE + archive.name, version.sha256, archive, cifar.MAX_BYTES)
    return archive
