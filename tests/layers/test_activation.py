"""`Activation` and its export, as parts of other people's models."""

import copy
import io
import pickle
import subprocess
import sys
import types
from pathlib import Path

import onnxruntime
import pytest
import torch
from torch import nn

from actsearch import Activation, export, param_groups, parse
from actsearch.layers import activation
from tests.layers.test_numerics import KINKS
from tests.reference import random_expressions, reference

FORMULAS = ["max(x, beta*x) + sin(alpha*x)", "min(x, exp(beta*x)) + sqrt(abs(x))"]
LAYOUTS = {
    "planes": lambda: (torch.randn(5, 6, 9, 23), 1),
    "small planes": lambda: (torch.randn(70, 6, 3, 3), 1),
    "channels last": lambda: (torch.randn(5, 6, 9, 9).to(memory_format=torch.channels_last), 1),
    "tokens": lambda: (torch.randn(7, 33, 6), -1),
    "transposed": lambda: (torch.randn(7, 6, 33).mT, -1),
    "half of a gated block": lambda: (torch.randn(7, 33, 12).chunk(2, -1)[1], -1),
    "broadcast": lambda: (torch.randn(1, 6, 40).expand(9, 6, 40), 1),
}


@pytest.fixture
def kernels(monkeypatch):
    monkeypatch.setattr(activation, "SMALL", 1)


def exported(formula):
    """In a module of its own, which is how torch.compile finds its globals."""
    module = sys.modules[name] = types.ModuleType(name := f"exported{len(sys.modules)}")
    exec(export(formula), vars(module))
    return module.Activation


def results(function, x, parameters):
    x = x.detach().requires_grad_()
    y = function(x)
    dy = torch.randn(y.shape, generator=torch.Generator().manual_seed(0)).to(x)
    return y, *torch.autograd.grad(y, [x, *parameters], dy, materialize_grads=True)


def hold_against_float64(layer, expression, x, axis, tolerance=1e-4):
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter))
    wide = {name: p.detach().double().requires_grad_() for name, p in layer.named_parameters()}

    def expected(x):
        return reference(expression, x.movedim(axis, -1), wide).movedim(-1, axis)

    ours = results(layer, x, layer.parameters())
    for a, b in zip(ours, results(expected, x.double(), wide.values()), strict=True):
        assert (a - b).norm() <= tolerance * b.norm() + 1e-5, expression
    return ours[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("channels", [1, 6])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_kernels_take_any_layout(layout, channels, dtype, kernels):
    (x, axis), expression = LAYOUTS[layout](), parse(FORMULAS[0])
    layer, tolerance = Activation(expression, channels, axis), 1e-4 if dtype.itemsize == 4 else 5e-2
    y = hold_against_float64(layer, expression, x.to(dtype), axis, tolerance)
    assert "Pointwise" in y.grad_fn.name()
    assert (y.dtype, y.stride()) == (dtype, torch.empty_like(x).stride())


@pytest.mark.parametrize("make", [Activation, lambda formula, n: exported(formula)(n)])
def test_small_tensors_and_exports_match_float64(make):
    for expression in random_expressions(2, 40, seed=7):
        x = torch.empty(20, 6, 3, dtype=torch.float64).uniform_(-2, 2)
        hold_against_float64(make(expression, 6).double(), expression, x, 1, 1e-6)


@pytest.mark.parametrize(("text", "x", "value", "slope"), KINKS)
def test_the_gradient_convention_holds_here_too(text, x, value, slope):
    for layer in (Activation(text), exported(text)()):
        y = layer(point := torch.tensor([float(x)], requires_grad=True))
        found = y.item(), torch.autograd.grad(y, point)[0].item()
        assert found == pytest.approx((value, slope), abs=1e-30)


def test_kernels_give_way_to_second_derivatives_and_vmap(kernels):
    layer, x = Activation("sin(beta*x)", 3), torch.randn(40, 3, requires_grad=True)
    [slope] = torch.autograd.grad(layer(x).sum(), x, create_graph=True)
    torch.testing.assert_close(torch.autograd.grad(slope.sum(), x)[0], -x.sin())
    per_row = torch.func.vmap(torch.func.grad(lambda row: layer(row[None]).sum()))(x)
    torch.testing.assert_close(per_row, x.cos())


def test_weight_decay_leaves_beta_alone():
    model = nn.Sequential(nn.Linear(3, 3), Activation("swish", 3))
    before, optimizer = model[0].weight.clone(), torch.optim.SGD(param_groups(model, 0.1), 1.0)
    (0 * model(torch.randn(2, 3))).sum().backward()
    optimizer.step()
    assert model[1].beta.tolist() == [1] * 3
    torch.testing.assert_close(model[0].weight, 0.9 * before)


@pytest.mark.parametrize("side", [4, 64])
def test_autocast_channels_last_and_inplace(side):
    model = nn.Sequential(nn.Conv2d(3, 8, 1), Activation("swish", 8, inplace=True))
    with torch.autocast("cpu", torch.bfloat16):
        z = model[0](torch.randn(2, 3, side, side).to(memory_format=torch.channels_last))
        before, y = z.clone(), model[1](z)
    y.sum().backward()
    assert (y.dtype, y.stride(), z.equal(before)) == (torch.bfloat16, z.stride(), True)
    assert model[1].beta.dtype == model[1].beta.grad.dtype == torch.float32
    assert model[1].beta.grad.all()


def in_onnx_runtime(model, x):
    file = io.BytesIO()
    file.write(torch.onnx.export(model, (x,), verbose=False).model_proto.SerializeToString())
    session = onnxruntime.InferenceSession(file.getvalue(), providers=["CPUExecutionProvider"])
    return torch.tensor(session.run(None, {session.get_inputs()[0].name: x.numpy()})[0])


def travels(model, x, pickles=True, backend="aot_eager"):
    """Through every way of copying, compiling and exporting."""
    expected = results(model, x, model.parameters())
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend=backend)
    found = results(compiled, x, model.parameters())
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), expected[0])
    copies = [copy.deepcopy(model), torch.export.export(model, (x,)).module()]
    for other in copies + ([pickle.loads(pickle.dumps(model))] if pickles else []):
        torch.testing.assert_close(other(x), expected[0])
    torch.testing.assert_close(in_onnx_runtime(model, x), expected[0], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("ours", [True, False])
def test_it_pickles_compiles_and_exports(ours):
    every = "asinh(x) + sinc(x)*erf(x) - atan(x)*softplus(x) + elu(x)/cosh(x) + log1p(sinh(x)^2)"
    layers = [Activation(f, 8) if ours else exported(f)(8) for f in [*FORMULAS, every]]
    travels(nn.Sequential(nn.Conv2d(3, 8, 1), *layers).eval(), torch.randn(2, 3, 32, 32), ours)


def test_an_export_runs_with_torch_alone(cli):
    cli.text("export", "x+exp(2)", "-o", "mine.py")
    check = """
import sys; sys.modules["actsearch"] = None
import torch, mine
x = torch.zeros(2, 3, dtype=torch.float16)
y = mine.Activation(3)(x)
assert (y.shape, y.dtype, y.device) == (x.shape, x.dtype, x.device) and abs(y - 7.389).max() < 0.01
assert mine.Activation(3)(x.to("meta")).is_meta
"""
    subprocess.run([sys.executable, "-c", check], check=True)
    assert len(Path("mine.py").read_text().splitlines()) < 20


@pytest.mark.parametrize("text", ["x", "2", "beta", "exp(beta)*2", "relu(2) + x"])
def test_an_export_keeps_the_shape_of_its_input(text):
    x = torch.randn(2, 3)
    torch.testing.assert_close(exported(text)(3)(x), Activation(text, 3)(x))
    assert exported(text)(3)(x).shape == x.shape


def test_an_export_can_hold_learned_values():
    layer, x = Activation(FORMULAS[0], 40, axis=-1), torch.randn(2, 5, 40)
    nn.init.normal_(layer.beta, std=1e-5)
    assert exported(layer)()(x).equal(layer(x))
    exported(FORMULAS[0])(40).load_state_dict(layer.state_dict())
