from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import actsearch
from actsearch.evaluation.data.sources import own_dataset

TRAIN = ["train", "relu", "--recipe=demo", "--steps=40", "--set=batch_size=8"]


def pictures(counts=(60, 20, 20)):
    """A class is a bright channel."""
    labels = np.repeat(range(3), counts)
    images = np.random.default_rng(0).integers(99, size=(len(labels), 12, 10, 3), dtype=np.uint8)
    images[range(len(labels)), ..., labels] += 150
    return images, labels


def write_folders(root="pets"):
    for number, (image, label) in enumerate(zip(*pictures(), strict=True)):
        (folder := Path(root, ["ant", "bée", "cat"][label])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.{['png', 'JPG', 'bmp'][number % 3]}")
    for clutter in (".DS_Store", "ant/._1.png", "ant/Thumbs.db", "cat/notes.txt"):
        Path(root, clutter).write_text("not an image")


def test_a_folder_or_a_file_of_arrays_trains(cli):
    write_folders()
    np.savez("pets.npz", **dict(zip(("images", "labels"), pictures(), strict=True)))
    for place in ("pets", "pets.npz"):
        assert cli.json(*TRAIN, "--data", place)["score"] > 0.9


def test_a_search_on_a_folder_resumes_but_not_on_other_images(cli):
    write_folders()
    cli.json("search", *TRAIN[2:], "--data=pets", "--trials=1", "--workers=0")
    assert cli.json("search", "--trials=2", "--workers=0")["trained"] == 2
    [row, *_] = cli.json("reevaluate", "--baseline=relu", "--top=1", "--seeds=1", "--workers=0")
    assert row["metric"] == "test_accuracy"
    Path("pets/ant/0.png").unlink()
    with pytest.raises(actsearch.InputError, match=r"data \(by hash\)"):
        actsearch.run_search(workers=0)


def test_arrays_from_python():
    options = {"recipe": "demo", "steps": 20, "settings": {"batch_size": 8}, "workers": 0}
    assert actsearch.run_search(data=pictures(), trials=1, **options)[0].score > 0.9


def test_every_split_is_seeded_and_stratified_even_if_the_classes_come_sorted():
    data = own_dataset(pictures((600, 200, 200)), 8)
    assert data.hash == own_dataset(pictures((600, 200, 200)), 8).hash
    for labels in (data.test_labels, data.train_labels[-90:], data.train_labels[-270:]):
        assert np.bincount(labels) / len(labels) == pytest.approx([0.6, 0.2, 0.2], abs=0.012)


def test_bad_data_is_named(cli):
    write_folders()
    Path("pets/cat/cut.png").write_bytes(Path("pets/ant/0.png").read_bytes()[:99])
    assert "pets/cat/cut.png" in cli.error(*TRAIN, "--data=pets")
    np.savez("a.npz", images=pictures()[0], labels=[0, 1])
    assert "100 images need as many" in cli.error(*TRAIN, "--data=a.npz")
    np.savez("a.npz", images=np.array([object()]), labels=[0])
    assert "cannot read a.npz" in cli.error(*TRAIN, "--data=a.npz")
