"""What a function costs, measured on this machine."""

import time

import torch

from actsearch.layers.activation import Activation

_SHAPE = 2048, 64  # large enough to hide a call's overhead, and small enough to stay in cache
_REPEATS = 12


def nanoseconds_per_value(formula: str) -> float:
    """Forward and backward through `Activation` on one CPU thread; the best of a few runs."""
    layer, x = Activation(formula, _SHAPE[1]), torch.randn(_SHAPE, requires_grad=True)
    threads, times = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        for _ in range(_REPEATS):
            began = time.perf_counter()
            torch.autograd.grad(layer(x), [x, *layer.parameters()], x)
            times.append(time.perf_counter() - began)
    finally:
        torch.set_num_threads(threads)
    return 1e9 * min(times) / x.numel()
