"""What stands in the place of an activation that one `Activation` cannot."""

import threading
from typing import Any

import torch
from torch import Tensor, nn


class InTurn(nn.Module):
    """For a place that one forward pass calls several times: each call has a layer of its own."""

    def __init__(self, layers: list[nn.Module], orders: dict[bool, list[int]]) -> None:
        """`orders` has the layer of each call, in training and in evaluation."""
        super().__init__()
        self.calls, self._orders = nn.ModuleList(layers), orders
        self._done: dict[int, int] = {}  # by thread

    def forward(self, x: Tensor) -> Tensor:
        order, thread = self._orders[self.training], _thread()
        done = self._done.pop(thread, 0) % len(order)
        if done + 1 < len(order):
            self._done[thread] = done + 1
        return self.calls[order[done]](x)

    def rewind(self, *_: Any) -> None:
        """Before each pass, in case the last one was cut short."""
        self._done.pop(_thread(), 0)


class WriteBack(nn.Module):
    """For a model that relies on its activation working in place."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: Tensor) -> Tensor:
        return x.copy_(self.layer(x.clone()))


def _thread() -> int:
    return 0 if torch.compiler.is_compiling() else threading.get_ident()
