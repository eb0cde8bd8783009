from dataclasses import replace

import pytest
import torch

from actsearch.evaluation import training
from actsearch.evaluation.child import Child
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.data.dataset import digits
from actsearch.evaluation.recipes import load_settings
from actsearch.layers.activation import activations
from actsearch.records import Seeds
from actsearch.space.parser import parse
from tests.evaluation.test_training import Context

DEMO = replace(load_settings("demo"), precision="fp32", steps=6)
SMELU = parse("smelu(x, beta)")


@pytest.fixture(scope="module")
def images():
    return Images(digits().arrays, 8, 0.3, torch.device("cpu"))


@pytest.mark.parametrize("model", ["resnet", "mlp"])
def test_a_shared_parameter_follows_the_mean_of_its_channels(images, model):
    moved = {}
    for sharing in ("channel", "layer", "network"):
        child = Child(SMELU, replace(DEMO, sharing=sharing, model=model), Seeds(0, 0), images)
        child.step(next(child.picks(0)), torch.tensor(10.0))
        moved[sharing] = [layer.beta.detach() - 1 for layer in activations(child.model)]
    means = torch.stack([own.mean() for own in moved["channel"]])
    assert torch.allclose(torch.cat(moved["layer"]), means, 1e-3, 1e-6)
    assert torch.allclose(*moved["network"], torch.cat(moved["channel"]).mean(), 1e-3, 1e-6)


@pytest.mark.parametrize(
    ("changes", "formulas"),
    [
        ({}, 7),
        ({"sharing": "network", "tower_loss": "cross-entropy", "tower_start": "different"}, 1),
    ],
)
def test_the_second_pass_changes_no_frozen_value(images, changes, formulas):
    settings = replace(DEMO, towers=2, **changes)
    artifacts = training.run(SMELU, settings, Seeds(0, 0), images, Context()).artifacts
    after = artifacts["parameters"]["beta"]
    assert artifacts["formulas"] == [f"smelu(x, {width})" for width in after]
    assert (len(after), 1 in after) == (formulas, False)


def test_towers_and_an_ensemble_continue_from_a_checkpoint_in_any_phase(images):
    settings, whole = replace(DEMO, towers=2, ensemble=2, predicting=True), Context()
    straight = training.run(SMELU, settings, Seeds(0, 0), images, whole)
    assert len(whole.saved) == 3 * 7
    for place in (2, 6, 16):
        resumed = Context(checkpoint=whole.saved[place])
        artifacts = training.run(SMELU, settings, Seeds(0, 0), images, resumed).artifacts
        assert artifacts["predictions"] == straight.artifacts["predictions"]
        assert len(resumed.saved) == 20 - place
    single = training.run(SMELU, replace(settings, ensemble=1), Seeds(0, 0), images, Context())
    assert single.artifacts["formulas"] == straight.artifacts["formulas"]
    assert single.artifacts["predictions"] != straight.artifacts["predictions"]


def test_train_prints_the_learned_formula(cli):
    options = ["--recipe=demo", "--steps=4", "--set=towers=2", "--set=sharing=network"]
    assert "learned  smelu(x, " in cli.text("train", "smelu(x, beta)", *options)
    assert cli.json("train", "relu", *options)["outcome"] == "scored"
