import pytest
import sympy
import torch
from hypothesis import given
from hypothesis import strategies as st

from actsearch import Activation, InputError, parse
from actsearch.space.grammar import MAX_UNITS, UnitSpace
from actsearch.space.operators import BINARY, UNARY
from actsearch.space.symbolic import symbolic, to_sympy
from tests.reference import random_expressions


def built(space, *words):
    return space.build([space.vocabulary.index(word) for word in words]).text


def test_sizes_are_the_papers():
    assert (len(UNARY), len(BINARY)) == (25, 10)
    assert [UnitSpace(n).size for n in (1, 2, 3)] == [6250, 156_250_000, 8_789_062_500_000]


def test_each_operator_has_its_own_parameter():
    space = UnitSpace(1)
    assert built(space, "scale", "identity", "gate") == "x*sigmoid(beta*x)"
    assert built(space, "scale", "log", "mix") == (
        "beta1*(beta2*x) + (1 - beta1)*log(abs(x) + eps); beta1=0.5"
    )


def test_a_unit_used_twice_shares_its_parameter_and_an_unused_one_vanishes():
    space, first = UnitSpace(2), ("identity", "constant", "max")
    twice = built(space, *first, "unit1", "unit1", "sin", "cos", "div")
    assert twice == "sin(max(x, beta))/(cos(max(x, beta)) + eps)"
    assert built(space, *first, "x", "x", "sin", "identity", "add") == "x + sin(x)"


@given(st.integers(1, MAX_UNITS), st.integers(0, 10**80))
def test_every_spelling_obeys_the_masks_and_parses_back(units, index):
    space = UnitSpace(units)
    choices = space.spelling(index % space.size)
    assert all(space.mask(choices[:i])[choice] for i, choice in enumerate(choices))
    expression = space.build(choices)
    assert parse(expression.text).root is expression.root


def test_the_largest_spelling_fits_the_limits():
    words = ["log", "log", "mix"]
    for unit in range(1, MAX_UNITS):
        words += [f"unit{unit}"] * 2 + ["log", "log", "mix"]
    assert len(parse(built(UnitSpace(MAX_UNITS), *words)).parameters) == MAX_UNITS


def test_subsets_by_name_or_formula():
    space = UnitSpace(1, ["Sigmoid", "x", "x^2", "max(x, 0)", "x"], ["*", "max"])
    assert space.unary == ("identity", "square", "relu", "sigmoid")
    assert space.size == 32
    with pytest.raises(InputError, match="did you mean 'tanh'"):
        UnitSpace(1, ["tahn"])


def test_sympy_agrees_on_value_and_slope():
    functions = [{"sigmoid": lambda a: 1 / (1 + sympy.exp(-a))}, "mpmath"]
    for expression in random_expressions(1, 40):
        form, x = to_sympy(expression), sympy.Symbol("x", real=True)
        values = dict(zip(expression.parameters, expression.starts, strict=True), epsilon=1e-6)
        form = form.subs({s: values[s.name] for s in form.free_symbols - {x}})
        point = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
        y = Activation(expression).double()(point)
        y.backward()
        expected = [float(sympy.lambdify(x, f, functions)(0.7)) for f in (form, form.diff(x))]
        assert [y.item(), point.grad.item()] == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("text", ["x*9^9^9", "gelu(" * 8 + "x" + ")" * 8, "max(x, sqrt(-1))"])
def test_sympy_is_kept_from_what_it_cannot_finish(text):
    assert symbolic(parse(text)) is None
