"""`Activation` beside the formula in eager torch: python -m benchmarks.layer"""

import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean

import torch
from torch import Tensor

from actsearch import Activation
from actsearch.layers.source import compiled, value_source
from actsearch.report.text import table
from benchmarks.steps import candidates

CASES = {
    "128×64×16×16": ((128, 64, 16, 16), 1),
    "16×128×1024, channels last": ((16, 128, 1024), -1),
    "128×256": ((128, 256), 1),
    "32×128": ((32, 128), 1),
    "4×16": ((4, 16), 1),
}


class Eager(torch.nn.Module):
    """As a user would write it."""

    def __init__(self, like: Activation, axes_after: int) -> None:
        super().__init__()
        self.formula, self.names = (
            compiled(value_source(like.expression)),
            like.expression.parameters,
        )
        for name, parameter in like.named_parameters():
            setattr(self, name, torch.nn.Parameter(parameter.data.view(-1, *[1] * axes_after)))

    def forward(self, x: Tensor) -> Tensor:
        return self.formula(x, *[getattr(self, name) for name in self.names])


def seconds(step: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < 0.01:
        began = time.perf_counter()
        step()
        times.append(time.perf_counter() - began)
    return min(times)


def saved_bytes(forward: Callable[[], Tensor]) -> int:
    saved = {}

    def pack(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        kept = forward()
    return sum(saved.values()) if kept.requires_grad else 0


def ratios(formula: str, shape: tuple[int, ...], axis: int) -> tuple[float, float]:
    """Eager's time for forward and backward, and its saved memory, over ours."""
    layer, x = Activation(formula, shape[axis], axis), torch.randn(shape, requires_grad=True)
    both, dy = (Eager(layer, len(shape[axis:]) - 1), layer), torch.randn(shape)

    def step(module: torch.nn.Module, inputs: tuple) -> None:
        torch.autograd.grad(module(x), inputs, dy)

    steps = [partial(step, f, (x, *f.parameters())) for f in both]
    eager, ours = map(min, zip(*(map(seconds, steps) for _ in range(3)), strict=True))
    return eager / ours, saved_bytes(lambda: both[0](x)) / saved_bytes(lambda: layer(x))


if __name__ == "__main__":
    torch.set_num_threads(1)
    formulas = candidates(36, 2028)[1::3]  # those of two units
    shown = [["float32 tensor", "speed-up: mean", "worst", "less memory: mean", "worst"]]
    for name, case in CASES.items():
        columns = zip(*(ratios(formula, *case) for formula in formulas), strict=True)
        shown.append([name, *(f"{f(c):.2f}x" for c in columns for f in (geometric_mean, min))])
    print(table(shown, right=range(1, 5)))
