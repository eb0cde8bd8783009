from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import v2

from actsearch import parse
from actsearch.evaluation.imagenet import models, stream
from actsearch.evaluation.recipes import load_recipe
from actsearch.layers.activation import activations
from actsearch.records import Seeds
from tests.domains.resuming import assert_continues_after_a_kill

CPU = torch.device("cpu")
SMALL = ["--recipe=imagenet-small", "--data=tree", "--set=batch_size=12", "--set=model=test_resnet"]
SMALL += ["--set=validation=0.2", "--set=precision=fp32"]
PUBLISHED = {  # millions of parameters, and the smallest image that the model takes
    "inception-resnet-v2": (55.8, 75),
    "inception-v4": (42.7, 75),
    "inception-v3": (23.8, 75),
    "mobilenet": (4.2, 64),
    "nasnet-mobile": (5.3, 64),
}


@pytest.fixture
def tree():
    """Six classes, each a colour."""
    rng = np.random.default_rng(0)
    for number in range(96):
        folder = Path("tree", "train" if number < 72 else "val", f"n{(label := number % 6)}")
        folder.mkdir(parents=True, exist_ok=True)
        colour = [150 * ((label + 1) >> bit & 1) for bit in range(3)]
        pixels = rng.integers(99, size=(40 + number % 7, 48, 3)) + colour
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.JPEG")
    return stream.Listing("tree").arrays


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_papers_models_have_their_size_no_relu_and_a_falling_loss(name, tree):
    millions, side = PUBLISHED[name]
    task = load_recipe(name).changed({"resolution": side, "batch_size": 6, "precision": "fp32"})
    with torch.device("meta"):
        size = sum(p.numel() for p in models.create(task.model, 1000).parameters())
    assert size / 1e6 == pytest.approx(millions, rel=0.03)

    trainee = task.trainee(parse("swish"), Seeds(0, 0), tree, CPU)
    # In the deepest two, any change of the weights or of the CPU moves the loss by about 0.1.
    batch, rate = next(trainee.picks(0)), torch.tensor(2e-3 if millions > 40 else 2e-4)
    with torch.profiler.profile() as profile, torch.no_grad():
        trainee.loss(batch[0][0])
    names = {event.key for event in profile.key_averages()}
    assert not [name for name in names if "relu" in name or "hardtanh" in name]
    losses = [trainee.step(batch, rate).item() for _ in range(6)]
    assert np.mean(losses[-3:]) < losses[0]
    assert all(layer.beta.ne(1).any() for layer in activations(trainee.model)[:3])


def test_accumulation_gives_the_whole_batchs_step(tree):
    weights = []
    for micro in (12, 5):
        task = load_recipe("imagenet-small").changed({"model": "test_resnet", "batch_size": 12})
        torch.manual_seed(0)
        trainee = task.changed({"micro_batch": micro}).trainee(
            parse("swish"), Seeds(0, 0), tree, CPU
        )
        trainee.model.eval()  # BatchNorm sees only its own part
        trainee.step(next(trainee.picks(0)), torch.tensor(0.1))
        weights.append(torch.cat([p.flatten() for p in trainee.model.parameters()]))
    assert torch.allclose(*weights, atol=1e-5)


def test_the_stream_crops_as_torchvision_does_and_stays_a_few_batches_ahead():
    ramp = np.add.outer(np.arange(90), np.arange(120))[..., None].repeat(3, 2).astype(np.uint8)
    Image.fromarray(ramp).save("a.png")
    draws = iter([(np.zeros(1, int), None)] * 99)
    pixels, _ = next(stream.stream(np.array([b"a.png"]), draws, 28))
    theirs = np.asarray(v2.CenterCrop(28)(v2.Resize(32)(Image.open("a.png"))))
    assert np.abs(pixels[0].numpy() - theirs.astype(int)).max() <= 2
    assert len(list(draws)) == 99 - 1 - stream.AHEAD


def test_reevaluate_gives_top_1_and_top_5_at_the_best_of_the_recipes_rates(cli, tree):
    command = ["reevaluate", "swish", "--baseline=relu", "--seeds=1", "--steps=25", "--workers=0"]
    command += [*SMALL, "--set=rates=[1e-8, 0.01]"]
    for row in cli.json(*command):
        assert row["learning_rate"] == 0.01
        assert row["others"]["test_top5"] >= row["median"] > 0.4
    assert "test_top5" in cli.text(*command)


def test_a_killed_training_continues(cli, tree):
    assert_continues_after_a_kill(cli, *SMALL, "--steps=40")


def test_bad_input(cli, tree):
    assert "did you mean 'resnet18'" in cli.error("train", "relu", *SMALL, "--set=model=resnt18")
    assert "needs --data" in cli.error("train", "relu", "--recipe=mobilenet")
    Path("tree/train/n0/0.JPEG").write_text("<html>")
    assert "train/n0/0.JPEG" in cli.error("train", "relu", *SMALL)
