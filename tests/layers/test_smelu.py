import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import actsearch
from actsearch import Activation, InputError, parse
from actsearch.controller.genome import Genome, draw, mutate
from actsearch.layers.activation import SMALL
from actsearch.space.joins import fixed
from actsearch.space.lowering import evaluate
from actsearch.space.operators import JOINS
from actsearch.space.piecewise import PiecewiseSpace

WIDTH, ANY = st.floats(0.1, 3), st.floats(-2, 2)
X = np.linspace(-9, 9, 36_001)
VARIANTS = [
    *(f"{join}(x, {{w}})" for join in JOINS),
    "asymmetric_smelu(x, {w}, {v})",
    "leaky_smelu(x, {w}, {a})",
    "shifted_smelu(x, {w}, {a}, {b})",
    "generalized_smelu(x, {w}, {v}, {a}, {b}, {c})",
    "origin(generalized_smelu(x, {w}, {v}, {a}, {b}, {c}))",
    "{a}*x + {b}*sine_smelu(x + 1, {w}) + {c}*quartic_smelu(x - 1, {v})",
]


def assert_smooth(expression):
    """No step in the slope, and a value that is the slope's integral."""
    y, slope, step = evaluate(expression, X), evaluate(expression, X, slope=True), X[1] - X[0]
    assert np.abs(np.diff(slope)).max() < 40 * step
    assert np.abs(np.diff(y) / step - (slope[1:] + slope[:-1]) / 2).max() < 10 * step


def exported(function, **options):
    exec(source := actsearch.export(function, **options), names := {})
    return names["Activation"](), source


@given(st.sampled_from(VARIANTS), WIDTH, WIDTH, ANY, ANY, ANY)
def test_every_variant_is_continuous_in_value_and_slope(variant, w, v, a, b, c):
    assert_smooth(expression := parse(variant.format(w=w, v=v, a=a, b=b, c=c)))
    assert parse(expression.text) == expression
    assert not variant.startswith("origin") or abs(evaluate(expression, np.zeros(()))) < 1e-12


@given(st.integers(1, 4), st.integers(0, 2**32))
def test_the_piecewise_space_is_smooth_and_so_are_its_mutants(joins, seed):
    space, rng = PiecewiseSpace(joins), np.random.default_rng(seed)
    expression, genome = draw(space, rng)
    for function in (expression, mutate(space, Genome(genome.text, None), rng)[0]):
        assert_smooth(function)
        assert parse(function.text) == function
        assert evaluate(function, np.array(99.0), slope=True) == pytest.approx(1)


@given(WIDTH, WIDTH, ANY, ANY, ANY)
def test_the_general_form_is_the_published_one(alpha, beta, before, after, t):
    c = np.clip(X + alpha, 0, alpha + beta)
    bend = c**2 / (2 * (alpha + beta)) + np.maximum(X - beta, 0)
    ours = evaluate(parse(f"gsmelu(x, {alpha}, {beta}, {before}, {after}, {t})"), X)
    assert np.allclose(ours, t + before * (X + alpha) + (after - before) * bend)


@pytest.mark.parametrize("path", ["small", "kernels", "export"])
def test_values_and_gradients_at_the_knots(path):
    x = torch.tensor([-2.0, -1, 0, 1, 2]).repeat(SMALL if path == "kernels" else 1)
    layer = exported("smelu(x, 1)")[0] if path == "export" else Activation("smelu(x, 1)")
    (y := layer(x.requires_grad_())).sum().backward()
    assert (y[:5].tolist(), x.grad[:5].tolist()) == ([0, 0, 0.25, 1, 2], [0, 0, 0.5, 1, 1])


@pytest.mark.parametrize(
    "text", ["smelu(x, 0)", "smelu(x, -1)", "smelu(x, beta); beta=0", "asymmetric_smelu(x, 1, -1)"]
)
def test_a_width_that_is_not_positive_is_refused(text):
    with pytest.raises(InputError, match="width must be at least"):
        parse(text)


@pytest.mark.parametrize("rate", [4, 10])
def test_a_learned_width_stays_positive(rate):
    layer = Activation("smelu(x, beta)")
    layer(torch.zeros(1)).backward()
    torch.optim.SGD(layer.parameters(), rate).step()  # to 0, and past it
    x = torch.linspace(-3, 3, 61)
    assert layer(torch.zeros(1)) > 0
    assert torch.allclose(
        layer(x), Activation(fixed(layer.expression, {"beta": 1 - rate / 4}).text)(x)
    )


@given(st.floats(0.1, 3))
def test_near_0_softplus_is_a_raised_smelu(gamma):
    x = gamma * np.linspace(-0.1, 0.1, 21)
    raised = evaluate(parse(f"smelu(x, {2 * gamma})"), x) + gamma / 2 * np.log(4 / np.e)
    assert np.abs(raised - gamma * np.logaddexp(0, x / gamma)).max() < 1e-6 * gamma


@pytest.mark.parametrize("only", ["relu", "clip"])
@pytest.mark.parametrize(
    "text", ["smelu(x, 0.1)", "smelu(x, beta); beta=2.5", "leaky_smelu(x,1,0.1)"]
)
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-6), (torch.float16, 3e-3)])
def test_deployed_forms_agree_with_the_piecewise_one(only, text, dtype, error):
    sizes = torch.cat([torch.linspace(0, 4, 401), torch.linspace(4, 20_000, 999)])
    x, (layer, source) = torch.cat([-sizes, sizes]).to(dtype), exported(text, only=only)
    with torch.profiler.profile() as profile:
        y = layer(x)
    assert y.dtype == dtype
    assert torch.allclose(y.double(), Activation(text)(x.double()), error, error)
    banned = {"aten::where", "aten::maximum", "aten::minimum"} | {"aten::relu"} - {f"aten::{only}"}
    assert banned.isdisjoint(event.name for event in profile.events())
    assert ("torch.clamp" in source) == (only == "clip")


def test_what_cannot_be_deployed_is_refused(cli):
    assert "needs sigmoid" in cli.error("export", "swish", "--only=relu")
    assert "torch.relu(2 * width" in cli.text("export", "SmeLU", "--only=relu")
    assert cli.json("show", "smelu(x, beta)")["trainable"]
