"""One set of values and one gradient convention, on every path."""

import math

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from actsearch import Activation, InputError, parse
from actsearch.layers.elementary import expansions
from actsearch.layers.site import Site
from actsearch.space.lowering import evaluate
from tests.reference import reference


def run(path, text, points, dtype=torch.float32):
    """Values, slopes, and the first parameter's gradient."""
    site = Site(parse(text), 1, norm=False, kernels=path != "plain", coarse=path == "coarse")
    # Repeated, so that both whole vectors and the scalar tail see every point.
    x = torch.tensor(points, dtype=dtype).repeat(67)[:, None].requires_grad_()
    y = site(x)[0]
    y.backward(torch.ones_like(y))
    assert y.dtype == dtype
    results = [t.detach().view(67, -1) for t in (y, x.grad)]
    for result in results:
        torch.testing.assert_close(result[0], result[-1], equal_nan=True)
    gradients = [p.grad.item() / 67 for p in site.parameters()]
    return results[0][0].tolist(), results[1][0].tolist(), gradients


@pytest.fixture(params=["plain", "kernel", "coarse"])
def path(request):
    return request.param


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_mish_as_typed_survives_large_inputs(path, dtype):
    y, slope, _ = run(path, "x*tanh(log(1+exp(x)))", [-100, 12, 100], dtype)
    assert y == pytest.approx([0, 12, 100], abs=1e-4)
    assert slope == pytest.approx([0, 1, 1], abs=1e-3)


KINKS = [
    ("min(x, exp(x))", 100, 100, 1),
    ("min(x, x*cosh(x)^2)", 100, 100, 1),
    ("log(1+exp(x))", 200, 200, 1),
    ("exp(x)/(1+exp(x))", 200, 1, 0),
    ("sigmoid(x)", -100, 0, 0),
    ("sinc(x)", 0, 1, 0),
    ("sqrt(abs(x))", 0, 0, 0),
    ("abs(x)^0.5", 0, 0, 0),
    ("relu(x)", 0, 0, 0),
    ("abs(x)", 0, 0, 0),
    ("max(x, 0)", 0, 0, 0.5),
    ("min(x, 3*x)", 0, 0, 2),
    ("elu", 0, 0, 1),
    ("x^3", -2, -8, 12),
]


@pytest.mark.parametrize(("text", "x", "value", "slope"), KINKS)
def test_kinks_and_overflows(path, text, x, value, slope):
    assert run(path, text, [x])[:2] == ([pytest.approx(value, abs=1e-30)], [pytest.approx(slope)])
    in_numpy = [evaluate(parse(text), np.float32([x]), slope=s)[0] for s in (False, True)]
    assert in_numpy == pytest.approx([value, slope], abs=1e-30)


@pytest.mark.parametrize("text", ["max(beta*x, x)", "max(x, beta*x)", "min(x, beta*x)"])
def test_a_tie_moves_beta_whichever_side_it_is_on(path, text):
    assert run(path, text, [3.0]) == ([3], [1], [1.5])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize("text", ["relu", "max(x, 1)", "min(1, x)", "max(x, beta)", "max(beta, x)"])
def test_nan_is_never_swallowed(path, text, dtype):
    assert math.isnan(run(path, text, [math.nan], dtype)[0][0])


@pytest.mark.parametrize(("coarse", "tolerance"), [(False, 1e-6), (True, 2e-4)])
@pytest.mark.parametrize("name", [*expansions(False), "sqrt", "sinc"])
def test_elementary_functions_keep_relative_accuracy_and_overflow_like_the_real_ones(
    name, coarse, tolerance
):
    sizes = torch.cat([torch.logspace(-30, 1.9, 4000), torch.logspace(1.96, 5, 64)])
    special = [0, math.nan] if name in ("sin", "cos", "sinc") else [0, math.nan, 1e30, math.inf]
    x = torch.cat([sizes, torch.tensor(special)])
    x = torch.cat([x, -x])[:, None]
    y = Site(parse(name), 1, norm=False, coarse=coarse)(x)[0]
    function = reference(parse(name), torch.where(x.isinf(), 1e300 * x.sign().double(), x), {})
    if name in ("log", "log1p", "asinh", "sqrt"):
        function = torch.where(x.isinf(), function * math.inf, function)
    absolute = tolerance / 3 if name in ("sin", "cos", "sinc") else 1e-37
    torch.testing.assert_close(y, function.float(), rtol=tolerance, atol=absolute, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        *((name, getattr(F, name)) for name in ("relu", "leaky_relu", "softplus", "elu", "selu")),
        *((name, getattr(F, name)) for name in ("gelu", "silu", "mish", "hardswish", "relu6")),
        ("prelu", lambda x: F.leaky_relu(x, 0.25)),
        ("swish", F.silu),
    ],
)
def test_named_functions_are_torchs(name, theirs):
    x = torch.linspace(-8, 8, 101)
    torch.testing.assert_close(Activation(name)(x), theirs(x))


def test_activation_has_one_parameter_per_channel_and_keeps_dtype_and_layout():
    layer = Activation("x*sigmoid(beta*x); beta=0.5", 3)
    x = torch.randn(2, 3, 4, 4).to(torch.bfloat16, memory_format=torch.channels_last)
    y = layer(x)
    y.sum().backward()
    assert (y.dtype, y.stride()) == (x.dtype, x.stride())
    assert layer.beta.tolist() == [0.5] * 3
    assert layer.beta.grad.dtype == torch.float32
    assert len(layer.beta.grad.unique()) == 3
    assert Activation("swish", 4, axis=-1)(x).shape == x.shape
    with pytest.raises(InputError, match="3 channels on axis 1"):
        layer(torch.zeros(3, 1))


@pytest.mark.parametrize("text", ["swish", "x", "beta", "2", "sinc(x) + tanh(beta*x)^2"])
def test_activation_has_first_and_second_derivatives(text):
    layer, x = Activation(text, 3).double(), torch.randn(4, 3).double().requires_grad_()
    assert torch.autograd.gradcheck(layer, x)
    assert torch.autograd.gradgradcheck(layer, x)
