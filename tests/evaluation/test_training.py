import copy
from dataclasses import replace
from functools import partial
from itertools import islice

import pytest
import torch
from torch.nn import functional as F

from actsearch import parse
from actsearch.evaluation.child import Child
from actsearch.evaluation.data.batches import Images
from actsearch.evaluation.data.dataset import digits
from actsearch.evaluation.evaluator import ImageEvaluator
from actsearch.evaluation.hardware import fast_precision
from actsearch.evaluation.models.build import build_model
from actsearch.evaluation.optimizer import FlatSGD
from actsearch.evaluation.recipes import load_settings
from actsearch.evaluation.settings import Settings
from actsearch.layers.site import Site
from actsearch.records import Diverged, Seeds, Trial
from actsearch.space.mirror import mirror

CPU = torch.device("cpu")
DIGITS = digits()
DEMO = load_settings("demo").completed(DIGITS, lambda: fast_precision(CPU))
FAMILIES = [
    {"model": "resnet", "depth": 14},
    {"model": "preact", "depth": 14},
    {"model": "bottleneck", "depth": 11, "width": 0.75},
    {"model": "wide", "depth": 10, "width": 2},
    {"model": "densenet", "depth": 10, "width": 5},
    {"model": "densenet-bc", "depth": 16, "width": 6},
]


class Context:
    def __init__(self, arrays=DIGITS.arrays, checkpoint=None):
        self.arrays, self.checkpoint, self.saved = arrays, checkpoint, []

    def fetch(self, data_hash):
        return self.arrays

    def report(self, done):
        assert 0 < done <= 1
        self.done = done

    def checkpoint_due(self):
        return True

    def save_checkpoint(self, state):
        self.saved.append(state)

    def load_checkpoint(self):
        return self.checkpoint


def train(formula, seeds=(0, 0), context=None, **changes):
    trial = Trial(formula, replace(DEMO, **changes).recipe(), Seeds(*seeds))
    return ImageEvaluator("cpu", 1).evaluate(trial, context or Context())


def child(formula, kernels=True, **changes):
    images = Images(DIGITS.arrays, 8, 0.3, CPU)
    return Child(parse(formula), replace(DEMO, **changes), Seeds(0, 0), images, kernels=kernels)


@pytest.mark.parametrize("precision", ["bf16", "fp32"])
def test_a_child_learns_and_its_parameters_move(precision):
    outcome = train("max(x, beta*x)", precision=precision)
    assert outcome.score > 0.85
    assert outcome.curve[-1][1] < outcome.curve[0][1] / 3
    assert set(outcome.artifacts["parameters"]["beta"]) != {1}


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family["model"])
def test_fused_and_plain_paths_train_alike(family):
    pair = [child("swish", kernels, precision="fp32", **family) for kernels in (True, False)]
    for one in pair:
        for picks in islice(one.batches.picks(0), 4):
            one.step(picks, torch.tensor(0.05))
    torch.testing.assert_close(pair[0].state(), pair[1].state(), rtol=1e-3, atol=1e-4)


def test_seeds_decide_everything_and_the_function_draws_from_none():
    first = train("swish")
    assert train("swish").curve == first.curve
    assert train("swish", (1, 0)).curve != first.curve != train("swish", (0, 1)).curve
    weights = [[p for p in child(f).model.parameters() if p.dim() > 1] for f in ("relu", "swish")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_divergence_is_caught_early():
    context = Context()
    assert isinstance(train("exp(x)^2", context=context, steps=10_000), Diverged)
    assert len(context.saved) < 20


def test_a_search_never_reads_the_test_split():
    context = Context({k: v for k, v in DIGITS.arrays.items() if not k.startswith("test")})
    assert "test_accuracy" not in train("relu", context=context).metrics


@pytest.mark.parametrize("step", [1, 37, 60])
def test_a_checkpoint_continues_to_the_same_result(step):
    unbroken = train("swish", context=(context := Context()))
    resumed = train("swish", context=(later := Context(checkpoint=context.saved[step - 1])))
    assert len(later.saved) == 60 - step
    assert (resumed.score, resumed.curve) == (unbroken.score, unbroken.curve)
    assert resumed.metrics["validation_loss"] == unbroken.metrics["validation_loss"]


@pytest.mark.parametrize("nesterov", [True, False])
def test_the_optimiser_is_torchs_sgd_with_decay_on_weights_only(nesterov):
    settings = Settings(depth=8, weight_decay=0.1, nesterov=nesterov)
    ours = build_model(settings, partial(Site, parse("swish")), 3, 10, 0)
    theirs = copy.deepcopy(ours)
    flat = FlatSGD(ours, settings, torch.float32)
    groups = [{"params": p, "weight_decay": 0.1 * (p.dim() > 1)} for p in theirs.parameters()]
    sgd = torch.optim.SGD(groups, 0.05, 0.9, nesterov=nesterov)
    for x in torch.randn(3, 4, 3, 8, 8):
        losses = [F.cross_entropy(model(x), torch.arange(4)) for model in (ours, theirs)]
        flat.step(torch.autograd.grad(losses[0], flat.parameters), torch.tensor(0.05))
        sgd.zero_grad()
        losses[1].backward()
        sgd.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("model", ["resnet", "preact"])
def test_resnet_20_has_the_published_size(model):
    network = build_model(Settings(model=model), partial(Site, parse("relu")), 3, 10, 0)
    assert sum(p.numel() for p in network.parameters()) == 269_722


@pytest.mark.parametrize(
    ("recipe", "millions"),
    [("resnet164", 1.7), ("wrn28-10", 36.5), ("densenet100", 7.0), ("densenet100-bc", 0.8)],
)
def test_the_large_models_have_their_published_sizes(recipe, millions):
    network = build_model(load_settings(recipe), partial(Site, parse("relu")), 3, 10, 0)
    assert round(sum(p.numel() for p in network.parameters()) / 1e6, 1) == millions


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family["model"])
def test_a_function_and_its_mirror_train_identically(family):
    settings, function = replace(DEMO, **family), parse("x*sigmoid(beta*x) + cos(x)/3")
    assert settings.symmetric
    batches, losses = torch.randn(4, 8, 1, 8, 8).double(), []
    for sign, expression in ((1, function), (-1, mirror(function))):
        model = build_model(settings, partial(Site, expression), 1, 8, 0).double()
        first, *_, last = (p for p in model.parameters() if p.dim() > 1)
        first.data *= sign
        last.data *= sign
        sgd = FlatSGD(model, settings, torch.float64)
        for x in batches:
            loss = F.cross_entropy(model(x), torch.arange(8))
            sgd.step(torch.autograd.grad(loss, sgd.parameters), torch.tensor(0.1))
            losses.append(loss.item())
    assert losses[:4] == pytest.approx(losses[4:], rel=1e-9)
