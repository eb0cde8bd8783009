"""CIFAR-10 and CIFAR-100 (Krizhevsky, 2009), in the binary or the Python version."""

import io
import pickle
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actsearch.errors import InputError
from actsearch.evaluation.data.dataset import Dataset

MAX_BYTES = 1_000_000_000  # unpacked; the real sets have 185 MB
MAX_MEMBERS = 1000
_PIXELS = 3 * 32 * 32


@dataclass(frozen=True)
class Cifar:
    title: str
    classes: int
    batches: tuple[str, ...]  # the last is the test split
    label_bytes: int  # the last is the label that is used
    label_key: bytes
    folders: tuple[str, ...]
    sha256: str  # of the binary archive

    @property
    def archives(self) -> tuple[str, str]:
        return f"{self.title.lower()}-binary.tar.gz", f"{self.title.lower()}-python.tar.gz"


VERSIONS = {
    "cifar10": Cifar(
        "CIFAR-10",
        10,
        (*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"),
        1,
        b"labels",
        ("cifar-10-batches-bin", "cifar-10-batches-py"),
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    ),
    "cifar100": Cifar(
        "CIFAR-100",
        100,
        ("train", "test"),
        2,
        b"fine_labels",
        ("cifar-100-binary", "cifar-100-python"),
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
    ),
}


def find(cifar: Cifar, place: Path) -> Path | None:
    """The copy at `place`, which may be its archive, its folder, or the parent of either."""
    if place.is_file() or _batch_files(cifar, place):
        return place
    inside = (place / name for name in (*cifar.folders, *cifar.archives))
    return next((path for path in inside if path.exists()), None)


def read(cifar: Cifar, path: Path) -> Dataset:
    files = _read_archive(cifar, path) if path.is_file() else _read_folder(cifar, path)
    batches = []
    for stem in cifar.batches:
        name = next((name for name in (f"{stem}.bin", stem) if name in files), None)
        if name is None:
            raise InputError(f"{path} is not a whole {cifar.title}: it has no {stem} file")
        batches.append(_decode(cifar, files.pop(name), path / name))
    sizes = [len(labels) for _, labels in batches[:-1]]
    if min(sizes) != max(sizes):
        short = cifar.batches[sizes.index(min(sizes))]
        raise InputError(f"{path / short} is truncated: {min(sizes):,} of {max(sizes):,} images")
    images, labels = (np.concatenate(part) for part in zip(*batches[:-1], strict=True))
    return Dataset(images, labels, *batches[-1])


def _names(cifar: Cifar) -> list[str]:
    return [stem + suffix for stem in cifar.batches for suffix in (".bin", "")]


def _batch_files(cifar: Cifar, folder: Path) -> list[Path]:
    return [folder / name for name in _names(cifar) if (folder / name).is_file()]


def _read_folder(cifar: Cifar, folder: Path) -> dict[str, bytes]:
    files = _batch_files(cifar, folder)
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise InputError(f"{folder} is too large to be {cifar.title}")
    return {file.name: file.read_bytes() for file in files}


def _read_archive(cifar: Cifar, path: Path) -> dict[str, bytes]:
    """Members are read into memory by their base name. Nothing is written to disk."""
    with path.open("rb") as file:
        if file.read(512).lstrip().startswith(b"<"):
            raise InputError(f"{path} is a web page, probably an error page, not {cifar.title}")
    files, total = {}, 0
    try:
        with tarfile.open(path) as archive:
            for count, member in enumerate(archive):
                total += member.size
                if total > MAX_BYTES or count > MAX_MEMBERS:
                    raise InputError(f"{path} unpacks to too much to be {cifar.title}")
                name = PurePosixPath(member.name).name
                if member.isfile() and name in _names(cifar):
                    files[name] = archive.extractfile(member).read()  # type: ignore[union-attr]
            archive.fileobj.read(2**20)  # gzip checks its CRC on reaching the end
    except (tarfile.TarError, EOFError, zlib.error, OSError):
        raise InputError(f"{path} is truncated or damaged, or not a .tar.gz archive") from None
    return files


def _decode(cifar: Cifar, content: bytes, path: Path) -> tuple[NDArray, NDArray]:
    if path.suffix == ".bin":
        record = cifar.label_bytes + _PIXELS
        if not content or len(content) % record:
            raise InputError(f"{path} is truncated: it does not end on a whole image")
        rows = np.frombuffer(content, np.uint8).reshape(-1, record)
        pixels, labels = rows[:, cifar.label_bytes :], rows[:, cifar.label_bytes - 1]
    else:
        try:
            batch = _ArrayUnpickler(io.BytesIO(content), encoding="bytes").load()
            batch = {k.encode() if isinstance(k, str) else k: v for k, v in batch.items()}
            labels = np.array(batch[cifar.label_key], np.uint8)
            pixels = batch[b"data"].astype(np.uint8, casting="no").reshape(len(labels), _PIXELS)
        except Exception as error:  # a damaged pickle can raise anything
            raise InputError(f"{path} is truncated or not a {cifar.title} batch: {error}") from None
    if labels.max(initial=0) >= cifar.classes:
        raise InputError(f"{path} is not {cifar.title}: it has the label {labels.max()}")
    return pixels.reshape(-1, 3, 32, 32), labels


class _ArrayUnpickler(pickle.Unpickler):
    """Admits NumPy's arrays alone, so that a file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        if (module, name) not in {
            ("numpy", "ndarray"),
            ("numpy", "dtype"),
            ("numpy._core.multiarray", "_reconstruct"),
            ("numpy._core.numeric", "_frombuffer"),
            ("_codecs", "encode"),  # how Python 3 writes bytes in protocol 2
        }:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is not an array")
        return super().find_class(module, name)
