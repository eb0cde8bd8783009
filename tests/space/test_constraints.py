import pytest

import actsearch
from actsearch.space.constraints import CONSTRAINTS
from actsearch.space.grammar import UnitSpace
from actsearch.space.parser import parse


@pytest.mark.parametrize(
    ("formula", "unmet"),
    [
        ("relu", {"smooth"}),
        ("softplus", set()),
        ("silu", {"monotonic"}),
        ("swish", {"monotonic", "parameter-free"}),
        ("elu", set()),
        ("mish", {"monotonic", "cheap"}),
        ("max(x, beta*x)", {"smooth", "parameter-free"}),
        ("x^3", {"fp16"}),
        ("x/(abs(x) + eps)", {"smooth", "fp16"}),
        ("relu(x)^2", set()),
    ],
)
def test_known_functions(formula, unmet):
    assert {name for name, holds in CONSTRAINTS.items() if not holds(parse(formula))} == unmet


@pytest.mark.parametrize("strategy", ["guided", "random"])
def test_a_search_trains_only_what_is_required(strategy):
    required = ["monotonic", "smooth", "parameter-free"]
    options = {"strategy": strategy, "require": required, "workers": 0, "early_stop": False}
    found = actsearch.run_search(lambda training: len(training.formula), trials=10, **options)
    candidates = [parse(entry.formula) for entry in found if not entry.reference]
    assert len(candidates) == 10
    assert all(CONSTRAINTS[name](f) for name in required for f in candidates)


def test_own_operators_have_new_parameters_at_each_use(cli):
    space = UnitSpace(1, ["sin(beta*x); beta=30"], ["x1*tanh(x2)"])
    assert space.build(space.spelling(0)) == parse(
        "sin(beta1*x)*tanh(sin(beta2*x)); beta1=30, beta2=30"
    )
    counted = cli.json("space", "--unary=x,mish,clamp(x,0,1)", "--binary=add,max(x1,2*x2)")
    assert counted["spellings"] == 18
    assert "must be x1 and x2" in cli.error("space", "--binary=x+x1")
