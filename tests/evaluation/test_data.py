import hashlib
import os
import pickle
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from actsearch import InputError
from actsearch.evaluation.data import cifar, sources
from actsearch.evaluation.data.batches import Batches, Images
from actsearch.evaluation.data.sources import load_dataset
from actsearch.evaluation.settings import Settings
from tests.fakes import archive_of, write_cifar

ARCHIVE = "cifar-10-binary.tar.gz"


@pytest.mark.parametrize("classes", [10, 100])
def test_every_form_gives_the_same_data_and_hash(classes):
    places = []
    for version, word in (("bin", "binary"), ("py", "python")):
        folder, pixels, labels = write_cifar(version, version, classes)
        Path(word).mkdir()
        archive = Path(word, f"cifar-{classes}-{word}.tar.gz")
        archive.write_bytes(archive_of(folder))
        places += [folder, folder.parent, archive, archive.parent]
    datasets = [load_dataset(f"cifar{classes}", str(place)) for place in places]
    assert len({dataset.hash for dataset in datasets}) == 1
    assert np.array_equal(datasets[0].train_images.reshape(-1, 3072), pixels)
    assert np.array_equal(datasets[0].train_labels, labels)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"\n<!DOCTYPE html><title>503</title>", "is a web page"),
        (lambda whole: whole[: len(whole) // 2], "truncated"),
        (lambda whole: whole[:-4], "truncated"),
        (lambda whole: whole[:9000] + b"flipped" + whole[9007:], "damaged"),
        (lambda _: b"", "truncated"),
    ],
)
def test_a_bad_archive_is_named_and_nothing_else_is_used(damage, message):
    folder, *_ = write_cifar("cache")  # a good copy, which must not be taken instead
    Path("data").mkdir()
    Path("data", ARCHIVE).write_bytes(damage(archive_of(folder)))
    for place in ("data", None):
        with pytest.raises(InputError, match=f"{ARCHIVE}.* {message}"):
            load_dataset("cifar10", place)


@pytest.mark.parametrize(
    ("size", "message"), [(5000, "truncated"), (3073, "1 of 20"), (None, "no")]
)
def test_a_bad_batch_is_named(size, message):
    batch = write_cifar("data")[0] / "data_batch_3.bin"
    batch.unlink() if size is None else os.truncate(batch, size)
    with pytest.raises(InputError, match=f"data_batch_3.*{message}|{message} data_batch_3"):
        load_dataset("cifar10", "data")


def test_a_pickle_cannot_run_code():
    class Intruder:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    (write_cifar("data", "py")[0] / "data_batch_1").write_bytes(pickle.dumps(Intruder()))
    with pytest.raises(InputError, match="not an array"):
        load_dataset("cifar10", "data")
    assert not Path("ran").exists()


def test_an_archive_past_the_limit_is_refused(monkeypatch):
    Path(ARCHIVE).write_bytes(archive_of(write_cifar("a")[0]))
    monkeypatch.setattr(cifar, "MAX_BYTES", 100_000)
    with pytest.raises(InputError, match="unpacks to too much"):
        load_dataset("cifar10", ARCHIVE)


@pytest.fixture
def site(monkeypatch):
    """The archive's place on a loopback server."""
    content = archive_of(write_cifar("site")[0])
    Path("site", ARCHIVE).write_bytes(content)
    version = replace(cifar.VERSIONS["cifar10"], sha256=hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(cifar.VERSIONS, "cifar10", version)
    handler = partial(SimpleHTTPRequestHandler, directory=Path("site").resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setattr(sources, "CIFAR_SITE", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield Path("site", ARCHIVE)
        server.shutdown()


def test_a_download_is_kept(site, capsys):
    first = load_dataset("cifar10")
    assert "100%" in capsys.readouterr().err
    site.unlink()
    assert load_dataset("cifar10").hash == first.hash == load_dataset("cifar10", "site").hash


def test_a_failed_download_leaves_nothing(site):
    os.truncate(site, 1000)
    with pytest.raises(InputError, match="checksum"):
        load_dataset("cifar10")
    site.unlink()
    with pytest.raises(InputError, match=r"404.*--data"):
        load_dataset("cifar10")
    site.mkdir()  # the server now redirects to a page that lists it
    with pytest.raises(InputError, match="web page"):
        load_dataset("cifar10")
    assert list(Path("cache").iterdir()) == []


@pytest.fixture
def images():
    write_cifar("data")
    return Images(load_dataset("cifar10").arrays, 32, 0.1, torch.device("cpu"))


def test_batches_are_zero_padded_crops_and_flips_of_normalised_images(images):
    plain = next(images.in_order(images.train, 90, torch.float32))
    assert plain.mean((0, 2, 3)).abs().max() < 0.01
    assert plain.std((0, 2, 3)).tolist() == pytest.approx([1] * 3, abs=0.01)
    batches = Batches(images, Settings(batch_size=45), 0, torch.float32)
    picks = next(batches.picks(0))
    x, labels = batches.batch(picks)
    found = set()
    for crop, label, index in zip(x, labels, picks[0], strict=True):
        padded = F.pad(plain[index], (4,) * 4)
        [place] = [
            (top, left, flip)
            for top, left, flip in np.ndindex(9, 9, 2)
            if torch.equal(
                padded[:, top : top + 32, left : left + 32], crop.flip(-1) if flip else crop
            )
        ]
        found.add(place)
        assert label == images.train.labels[index]
    assert len(found) > 30
    assert {flip for *_, flip in found} == {0, 1}


def test_an_epoch_shows_each_training_image_once_and_can_be_entered_anywhere(images):
    batches = Batches(images, Settings(batch_size=30), 0, torch.float32)
    picks = torch.stack(list(islice(batches.picks(0), 8)))
    assert sorted(picks[:3, 0].flatten().tolist()) == list(range(90))
    assert not torch.equal(picks[:3], picks[3:6])
    assert torch.equal(torch.stack(list(islice(batches.picks(4), 4))), picks[4:])
