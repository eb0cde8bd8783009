"""Tell activations from other modules and functions, by what they compute."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from actsearch.layers.activation import Activation

# As torch names them, wherever they live, and with or without a final underscore.
FUNCTIONS = frozenset(
    [
        "relu",
        "relu6",
        "leaky_relu",
        "prelu",
        "rrelu",
        "elu",
        "selu",
        "celu",
        "gelu",
        "silu",
        "mish",
        "softplus",
        "hardswish",
        "hardtanh",
        "hardsigmoid",
        "sigmoid",
        "tanh",
        "softsign",
    ]
)


class Kind(NamedTuple):
    rectifier: bool  # it passes large inputs and stops negative ones, as ReLU and GELU do
    bounded: bool


RECTIFIER = Kind(rectifier=True, bounded=False)


def kind_of_module(module: nn.Module) -> Kind | None:
    """None unless the module applies one fixed, non-linear function to each value."""
    if isinstance(module, Activation | nn.PReLU | nn.RReLU):
        return RECTIFIER
    weighted = next(module.parameters(), None) is not None
    if weighted or isinstance(module, nn.Sequential) or getattr(module, "drop_prob", None):
        return None
    return kind_of(module.forward)


def kind_of(function: Callable[[Tensor], Any]) -> Kind | None:
    x = torch.tensor([-20, -10, -1, -0.3, 0, 0.4, 1, 10, 20], device="cpu")
    try:
        y, apart = function(x.clone()), torch.cat([function(one.clone()) for one in x.split(1)])
        if y.shape != x.shape or not torch.allclose(y, apart, atol=1e-5):
            return None
    except Exception:  # whatever else the module is for
        return None
    if torch.allclose(y, y[4] + x * (y[6] - y[4]), atol=1e-5) or not y.is_floating_point():
        return None
    rectifier = bool(y[4].abs() < 1e-6 and y[-1] > 5 and y[0].abs() < y[-1] / 2)
    return Kind(rectifier, bool(y[-1] - y[-2] < 0.1))
