import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from actsearch import Activation, InputError, replace_activations
from tests.layers.test_activation import travels

X = torch.randn(5, 4, generator=torch.Generator().manual_seed(0))
WAVE = "sin(beta*x)"


def outcomes(model):
    return {site.name: site.note for site in model.activation_report}


def betas(model):
    return [len(p) for name, p in model.named_parameters() if name.endswith("beta")]


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.act = nn.Linear(4, 8), nn.Linear(8, 3), nn.ReLU()

    def forward(self, x):
        return self.act(self.b(self.act(self.a(x))))


class Mixed(Twice):
    def forward(self, x):
        x = F.dropout(F.relu(self.a(x), inplace=True), 0.5, self.training)
        x = self.b(x)
        x.relu_()
        if self.training:
            x = torch.relu(input=x - 1)
        return self.__last(x)

    @torch.enable_grad()
    def __last(self, x, scale=2):
        return self.act(x * scale).relu()


class Heir(Mixed):
    def forward(self, x):
        return F.gelu(super().forward(x))


def test_one_object_called_at_two_widths_gets_parameters_for_each():
    model = replace_activations(Twice(), WAVE, X)
    assert betas(model) == [8, 3]
    expected = model.b(model.a(X).sin()).sin()
    with pytest.raises(RuntimeError):
        model.b(model.act(model.a(X))[:, :2])  # a pass that is cut short
    torch.testing.assert_close(model(X), expected)
    with ThreadPoolExecutor(4) as threads:
        assert all(y.allclose(expected) for y in threads.map(model, [X] * 200))


def test_modules_functions_and_methods_are_replaced_in_training_and_in_evaluation():
    model = replace_activations(Heir(), WAVE, X)
    assert sorted(betas(model)) == [3, 3, 3, 3, 3, 8]
    hidden = model.a(X).sin()
    torch.testing.assert_close(model.eval()(X), (2 * model.b(hidden).sin()).sin().sin().sin())
    torch.manual_seed(1)
    expected = (2 * (model.b(F.dropout(hidden)).sin() - 1).sin()).sin().sin().sin()
    torch.manual_seed(1)
    torch.testing.assert_close(model.train()(X), expected)
    assert isinstance(model, Heir)
    assert Heir()(X).min() >= 0  # other instances are as they were


def test_the_optimiser_holds_every_parameter_and_a_fresh_model_loads_the_checkpoint():
    model = replace_activations(Heir(), WAVE, X)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model(X).sum().backward()
    optimizer.step()
    assert all((p != 1).any() for name, p in model.named_parameters() if name.endswith("beta"))
    fresh = replace_activations(Heir(), WAVE, X)
    fresh.load_state_dict(model.state_dict())
    assert fresh.eval()(X).equal(model.eval()(X))


@pytest.mark.parametrize("make", [Twice, Heir])
def test_a_swapped_model_pickles_compiles_and_exports(make):
    travels(replace_activations(make(), WAVE, X).eval(), X)


def helper(x):
    return F.relu(x)


class Indirect(Twice):
    def __init__(self):
        super().__init__()
        self.spare = nn.GELU()

    def forward(self, x):
        return helper(super().forward(x))


def test_what_is_missed_is_listed_and_nothing_replaced_is_an_error():
    with pytest.warns(match=r"spare \(GELU\).*does not reach.*relu_1.*called in helper"):
        replace_activations(Indirect(), WAVE, X)
    with pytest.raises(InputError, match=r"no activation was replaced.*an output"):
        replace_activations(nn.Sequential(nn.Linear(4, 1), nn.Sigmoid()), WAVE, X)
    with pytest.raises(InputError, match="does not run on the example"):
        replace_activations(model := Twice(), WAVE, X.T)
    assert type(model.act) is nn.ReLU


class HandWrittenSwish(nn.Module):
    def forward(self, x):
        return x * x.sigmoid()


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.act = nn.Conv1d(4, 6, 1), nn.BatchNorm1d(6), HandWrittenSwish()
        self.squeeze, self.gate = nn.Conv1d(6, 6, 1), nn.Hardsigmoid()
        self.up, self.down = nn.Linear(6, 20), nn.Linear(10, 7)
        self.head = nn.Sequential(nn.Tanh(), nn.Linear(7, 2), nn.Tanh())

    def forward(self, x):
        x = self.act(self.norm(self.conv(x)))
        x = x * self.gate(self.squeeze(x.mean(2, keepdim=True)))
        gate, value = self.up(F.relu(x.transpose(1, 2))).chunk(2, -1)
        return self.head(self.down(F.silu(gate) * value))


def test_gates_and_outputs_stay_and_each_site_gets_its_axis():
    model, x = Gated(), torch.randn(1, 4, 9)
    assert outcomes(replace_activations(model, WAVE, x)) == {
        "act": "6 channels on axis 1",
        "gate": "a gate",
        "relu_1": "6 channels on axis -1",
        "silu_1": "10 channels on axis -1",
        "head.0": "7 channels on axis -1",
        "head.2": "an output",
    }
    assert model(torch.randn(3, 4, 2)).shape == (3, 2, 2)


def test_looking_at_a_model_changes_neither_it_nor_the_random_state():
    model, x = Gated(), torch.randn(3, 4, 9)
    model.head.eval()
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    replace_activations(model, "relu", x)
    torch.testing.assert_close(model.state_dict(), before)
    assert torch.get_rng_state().equal(state)
    assert (model.norm.training, model.head.training) == (True, False)


def test_patterns_formulas_per_site_and_sharing():
    def replaced(formula, **options):
        model = replace_activations(Gated(), formula, torch.randn(1, 4, 9), **options)
        return {site.name: site.formula for site in model.activation_report if site.formula}, model

    assert list(replaced("relu", include="head")[0]) == ["head.0"]
    assert list(replaced("relu", include=["gate", "*_1"], exclude="silu*")[0]) == ["gate", "relu_1"]
    assert replaced({"act": "x^2", "*u_1": "x^3"})[0] == {
        "act": "x^2",
        "relu_1": "x^3",
        "silu_1": "x^3",
    }
    assert betas(replaced(WAVE, sharing="layer")[1]) == [1] * 4
    assert betas(replaced(WAVE, sharing="network")[1]) == [1]
    with pytest.raises(InputError, match=r"did you mean 'head\.0'"):
        replaced("relu", exclude="haed.0")


@pytest.mark.parametrize("activation", ["relu", nn.GELU()])
def test_torchs_transformer_does_not_take_its_shortcut(activation):
    layer = nn.TransformerEncoderLayer(8, 2, 12, 0.0, activation, batch_first=True)
    model, x = nn.TransformerEncoder(layer, 2), torch.randn(3, 5, 8)
    mask = torch.arange(5).expand(3, 5) > 3
    before = model(x)
    replace_activations(model, WAVE, x)
    assert betas(model) == [12, 12]
    trained = model(x, src_key_padding_mask=mask)
    with torch.no_grad():
        torch.testing.assert_close(model.eval()(x, src_key_padding_mask=mask), trained)
        assert not model(x).allclose(before, atol=1e-2)


def test_a_model_that_relies_on_an_overwritten_input_still_gets_it():
    class Aliased(Twice):
        def forward(self, x):
            x = self.a(x)
            return self.b(self.act(x) + x)

    model = Aliased()
    model.act.inplace, x = True, X.clone()
    before = model(x)
    assert replace_activations(model, "relu", x)(x).equal(before)
    twice = replace_activations(replace_activations(Twice(), WAVE, x), "swish", x)
    assert [
        layer.expression.text for layer in twice.modules() if isinstance(layer, Activation)
    ] == ["x*sigmoid(beta*x)"] * 2
