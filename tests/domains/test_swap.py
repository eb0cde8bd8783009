"""The swap, on pretrained models that others wrote."""

import pytest
import timm
import torch
import transformers

import actsearch
from actsearch.layers.activation import activations


def resnet():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return model, torch.randn(4, 3, 64, 64), "relu", 17


def gpt():
    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return model, torch.randint(999, (2, 8)), "gelu_tanh", 6


def llama():
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 2, "vocab_size": 99}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=2, **sizes))
    return model, torch.randint(99, (2, 8)), "silu", 2


def efficientnet():
    return timm.create_model("test_efficientnet"), torch.randn(4, 3, 64, 64), "silu", None


def logits(model, x):
    return getattr(output := model(x), "logits", output)


@pytest.mark.parametrize("make", [resnet, gpt, llama, efficientnet])
def test_its_own_function_changes_nothing_and_another_trains(make):
    model, x, own, sites = make()
    before = logits(model.eval(), x).detach()
    model = actsearch.replace_activations(model, own, x)
    assert len(activations(model)) == sites or not sites
    assert torch.allclose(logits(model, x), before, 1e-4, 1e-4 * before.abs().max())

    model = actsearch.replace_activations(model, "x*sigmoid(beta*x); beta=3", x)
    assert not torch.allclose(logits(model, x), before, 1e-3, 1e-3 * before.abs().max())
    optimizer, losses = torch.optim.Adam(actsearch.param_groups(model, 0), 1e-5), []
    for _ in range(3):
        optimizer.zero_grad()
        losses.append(-logits(model, x).log_softmax(-1)[..., 7].mean())
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert all(layer.beta.grad.any() for layer in activations(model))
