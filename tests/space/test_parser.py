import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actsearch import InputError, parse
from actsearch.space.expression import Expression
from actsearch.space.identity import identity
from actsearch.space.lowering import evaluate
from actsearch.space.node import X, apply, number, parameter
from actsearch.space.operators import JOINS, OPERATORS


@pytest.mark.parametrize(
    ("text", "at_three"),
    [
        ("x^2+1", 10),
        ("-x^2", -9),
        ("x**2", 9),
        ("2^x^2", 512),
        ("2^-x*8", 1),
        ("x-1-1", 1),
        ("x/3/2", 0.5),
        ("2x² − |1−x|", 16),
        ("1e1*x + .5", 30.5),
        ("max(0, x, 5)", 5),
        ("clamp(x, -1, 2)", 2),
        ("(-x)^(4/2)", 9),
        ("eps*x", 3e-6),
        ("alpha*x + beta2; beta2=-0.5, alpha=2;", 5.5),
        ("\ufeff x\u00a0+\t1\r\n", 4),
    ],
)
def test_ordinary_mathematics(text, at_three):
    assert evaluate(parse(text), np.array(3.0)) == pytest.approx(at_three)


@pytest.mark.parametrize("text", ["x·σ(βx)", "X * Sigmoid(beta*X)", "Swish", "swish(x)", "xσ(β₁x)"])
def test_spellings_of_swish(text):
    assert identity(parse(text)) == identity(parse("x*sigmoid(beta*x)"))


def test_names_as_the_paper_writes_them():
    assert parse("Swish-1") == parse("silu")
    assert parse("leaky ReLU") == parse("LeakyReLU") == parse("leaky_relu")
    assert parse("swish; beta=2").starts == (2,)


def test_one_name_is_one_parameter_but_a_named_function_has_its_own():
    assert parse("beta*x + beta").parameters == ("beta",)
    assert parse("prelu(x) + beta").starts == (0.25, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x*sigmiod(x)", "column 3 .*did you mean 'sigmoid'"),
        ("x.real", "unexpected '.' at column 2"),
        ("x*tanh(x + 1", r"unclosed '\(' at column 7"),
        ("x)", "column 2"),
        ("x +\n", "found the end"),
        ("", "empty"),
        ("max(x)", "takes 2 arguments"),
        ("cos x - x", r"write cos\(x\)"),
        ("1/2x", "ambiguous"),
        ("0,5*x", "column 2"),
        ("x*y", "unknown name 'y'"),
        ("x; beta=2", "parameters"),
        ("beta*x; beta=1, beta=2", "second starting value"),
        ("1e999*x", "too large"),
        ("__import__('os').system('true')", "unexpected"),
        ("(" * 5000 + "x" + ")" * 5000, "nested too deeply"),
        ("tanh(" * 5000 + "x" + ")" * 5000, "nested too deeply"),
        ("-" * 5000 + "x", "nested too deeply"),
        ("x+" * 5000 + "x", "200 operations deep"),
        ("gelu(" * 30 + "x" + ")" * 30, "100,000 terms"),
        ("x" * 600_000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_are_one_line_that_points_at_the_place(text, message):
    with pytest.raises(InputError, match=message) as error:
        parse(text)
    assert "\n" not in str(error.value)
    assert len(str(error.value)) < 250


def test_the_deepest_allowed_formula_works():
    expression = parse("tanh(" * 199 + "x" + ")" * 199)
    assert parse(expression.text) == expression
    assert 0 < evaluate(expression, np.array(1.0)) < 1


_LEAVES = st.sampled_from([X, parameter("beta"), parameter("alpha")]) | st.builds(
    number, st.floats(-1e30, 1e30) | st.sampled_from([1e-6, -1e-6, 2, -1])
)
_ROWS = st.sampled_from(
    [row for row in OPERATORS.values() if row.slopes and row.symbol] * 5
    + [row for row in OPERATORS.values() if row.slopes and row.name not in JOINS]
)
_GRAPHS = st.recursive(
    _LEAVES,
    lambda nodes: st.builds(lambda r, *n: apply(r.name, *n[: r.arity]), _ROWS, nodes, nodes),
)


@given(_GRAPHS, st.floats(-9, 9))
def test_text_parses_back_to_the_same_graph(root, start):
    expression = Expression(root, {"beta": start})
    again = parse(str(expression))
    assert again.root is root
    assert again.starts == expression.starts


@given(st.lists(st.sampled_from([*"x()+-*/^,;=|2.e β²σ", "max", "sin", "beta", "swish"])))
def test_any_text_parses_or_is_refused(pieces):
    try:
        expression = parse("".join(pieces))
    except InputError as error:
        assert str(error)
    else:
        assert parse(expression.text) == expression


def test_expressions_copy_and_pickle():
    expression = parse("prelu")
    assert pickle.loads(pickle.dumps(expression)) == copy.deepcopy(expression) == expression
