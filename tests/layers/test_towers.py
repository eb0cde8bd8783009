import pytest
import torch
from torch import nn
from torch.nn import functional as F

from actsearch import Activation, InputError, Towers, parse
from actsearch.layers.towers import LOSSES, WIDTHS, bounds, disagreement

X, LABELS = torch.linspace(-2, 2, 64).view(16, 4), torch.arange(16) % 3


def model(formula="smelu(x, beta)"):
    hidden = (layer for n in (4, 8) for layer in (nn.Linear(n, 8), Activation(formula)))
    return nn.Sequential(*hidden, nn.Linear(8, 3))


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_reaches_only_its_own_parameters(loss):
    towers = Towers(models := [model(), model()], loss)
    weights, shared = towers.weights(), towers.activation_parameters()
    assert (len(weights), len(shared)) == (12, 2)
    logits = [tower(X) for tower in models]
    task, apart = sum(F.cross_entropy(z, LABELS) for z in logits), disagreement(logits, loss)
    alone = [
        torch.autograd.grad(value, weights + shared, retain_graph=True) for value in (task, apart)
    ]
    assert all(g.any() for gradients in alone for g in gradients)  # either could reach them all
    towers.backward(task, logits)
    for parameter, wanted in zip(weights + shared, alone[0][:12] + alone[1][12:], strict=True):
        assert torch.allclose(parameter.grad, wanted)


def test_both_passes_in_a_users_loop():
    towers = Towers(models := [model(), model()])
    optimizers = (
        torch.optim.SGD(towers.weights(), 0.1),
        torch.optim.Adam(towers.activation_parameters(), 1),
    )
    for _ in range(9):
        logits = [tower(X) for tower in models]
        towers.backward(sum(F.cross_entropy(z, LABELS) for z in logits), logits)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        towers.clamp()
    learned = [p.item() for p in towers.activation_parameters()]
    assert all(WIDTHS[0] - 1e-6 <= width <= WIDTHS[1] and width != 1 for width in learned)

    final = towers.freeze(model())
    optimizer = torch.optim.AdamW(final.parameters(), 0.1, weight_decay=0.5)
    F.cross_entropy(final(X), LABELS).backward()
    optimizer.step()
    for layer, formula in zip((final[1], final[3]), towers.formulas(), strict=True):
        assert not parse(formula).parameters
        assert torch.allclose(layer(X), Activation(formula)(X), atol=1e-6)


def test_the_slope_on_the_right_stays_and_the_rest_is_bounded():
    limits = bounds(parse("gsmelu(x, beta1, 1, beta2, beta3, 0); beta2=0"))
    assert limits == {"beta1": WIDTHS, "beta2": (-0.5, 0.5)}
    with pytest.raises(InputError, match="needs a parameter"):
        Towers([model("beta*relu(x)"), model("beta*relu(x)")])


def test_disagreement_is_of_log_odds():
    z = torch.randn(5, 3)
    assert disagreement([z, z + 7], "l2") == pytest.approx(0, abs=1e-9)
    odds = z[:, 0], z[:, 1]
    each = (F.binary_cross_entropy_with_logits(a, b.sigmoid()) for a, b in (odds, odds[::-1]))
    assert disagreement(odds, "cross-entropy") == pytest.approx(sum(each) / 2)
