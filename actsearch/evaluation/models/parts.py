"""The layers that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.layers.convolution import convolve


class Conv(nn.Module):
    """A convolution without bias that keeps the size, up to its stride. See `initialize`."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.weight = nn.Parameter(torch.empty(outputs, inputs, size, size))

    def forward(self, x: Tensor) -> Tensor:
        return convolve(x, self.weight, self.stride)


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class Head(Dense):
    """Global average pooling and the classifier, whose logits are never in bf16."""

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() == 4:
            total = x.permute(0, 2, 3, 1).sum((1, 2))  # so that the gradient is channels-last
            x = total.to(self.weight.dtype) / x.shape[-1] ** 2
        return super().forward(x)


def initialize(model: nn.Module, scheme: str, seed: int) -> None:
    """Only the weights draw from the seed, so every function starts from the same ones."""
    generator = torch.Generator().manual_seed(seed)
    for layer in model.modules():
        if isinstance(layer, Head):
            bound = layer.weight.shape[1] ** -0.5
            nn.init.uniform_(layer.weight, -bound, bound, generator=generator)
        elif isinstance(layer, Conv | Dense):
            variance = (2 if scheme == "he" else 1) / layer.weight[0].numel()
            nn.init.normal_(layer.weight, std=variance**0.5, generator=generator)
