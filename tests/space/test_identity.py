import numpy as np
import pytest

from actsearch import parse
from actsearch.space.identity import FunctionIndex, identity
from actsearch.space.lowering import evaluate
from actsearch.space.mirror import mirror, upright
from actsearch.space.named import BASELINES
from actsearch.space.screen import screen
from tests.reference import random_expressions


@pytest.mark.parametrize(
    "spellings",
    [
        ("x*sigmoid(x)", "sigmoid(x)*x", "x/(1+exp(-x))", "0.5*x*(1+tanh(x/2))"),
        ("relu", "max(x, 0)", "x - min(x, 0)", "(x + abs(x))/2", "relu(x) + 0*beta"),
        ("softplus", "log(1+exp(x))", "-log(sigmoid(-x))", "x + softplus(-x)"),
        ("exp(x)^2", "exp(2*x)"),  # their infinities match
        ("tanh", "sinh(x)/cosh(x)"),  # inf/inf far out
        ("beta1*sin(x) + beta2", "beta1 + sin(x)*alpha"),
        ("beta*x + (1-beta)*sin(x); beta=0.5", "sin(x) + beta*(x - sin(x)); beta=0.5"),
    ],
)
def test_one_function(spellings):
    index = FunctionIndex()
    assert {index.add(parse(text)) for text in spellings} == {parse(spellings[0])}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x*sigmoid(x)", "x*sigmoid(beta*x)"),
        ("relu", "min(relu(x), 6)"),
        ("relu", "min(relu(x), 5000)"),  # a kink beyond the fixed probes
        ("relu", "min(relu(x), 100*100)"),
        ("relu", "max(x, 1e-5)"),
        ("max(x, beta)", "max(relu(x), beta)"),  # only below zero
        ("max(x, beta*x)", "min(x, beta*x)"),
        ("beta*sin(beta*x)", "beta1*sin(beta2*x)"),  # only when moved singly
        ("sin(x)", "sin(x) + (beta1 - 1)*(beta2 - 1)"),  # only when moved jointly
        ("swish", "swish; beta=0.5"),
        ("relu", "-relu(-x)"),  # a mirror
        ("sin(x)/(x + eps)", "sinc(x)"),
        ("relu", "sqrt(x)^2"),
    ],
)
def test_two_functions(one, other):
    assert identity(parse(one)) != identity(parse(other))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("max(x, beta*x)", None),  # x at the start, but a PReLU
        ("exp(x)*cosh(x)", None),  # overflows at 1e3, far from any pre-activation
        ("log(1+exp(x))", None),
        ("x/(x+eps)", "constant"),
        ("beta", "constant"),
        ("sin(x)^2 + cos(x)^2 - 1", "constant"),
        ("beta*x + beta2", "affine"),
        ("relu(x) + min(x, 0)", "affine"),
        ("sqrt(x)", "not finite"),
        ("exp(x^3)", "not finite"),  # in float32
    ],
)
def test_screen(text, reason):
    assert screen(parse(text)) == reason


@pytest.mark.parametrize("units", [1, 2, 3])
def test_mirrors(units):
    x = np.linspace(-3, 3, 14)
    for f in random_expressions(units, 100):
        g = mirror(f)
        np.testing.assert_allclose(evaluate(g, x), -evaluate(f, -x), rtol=1e-9, atol=1e-12)
        assert identity(mirror(g)) == identity(f)
        assert identity(upright(g)) == identity(upright(f))


@pytest.mark.parametrize("name", BASELINES)
def test_the_baselines_are_upright(name):
    assert upright(parse(name)) == parse(name)
