"""DenseNet (Huang, Liu, van der Maaten and Weinberger, 2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.evaluation.models.parts import Conv, Head
from actsearch.layers.site import SiteFactory


class _Unit(nn.Module):
    def __init__(self, site: SiteFactory, inputs: int, outputs: int, size: int) -> None:
        super().__init__()
        self.site, self.conv = site(inputs), Conv(inputs, outputs, size)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(self.site(x)[0])


class _Layer(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], 1)


class _Transition(_Unit):
    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(super().forward(x), 2)


class DenseNet(nn.Module):
    """`compact` is the BC variant: bottlenecks in the layers, and transitions that halve."""

    def __init__(
        self,
        site: SiteFactory,
        compact: bool,
        layers: int,
        growth: int,
        channels: int,
        classes: int,
    ) -> None:
        super().__init__()
        width = 2 * growth if compact else 16
        self.features = nn.Sequential(Conv(channels, width))
        for stage in range(3):
            if stage:
                outputs = width // 2 if compact else width
                self.features.append(_Transition(site, width, outputs, 1))
                width = outputs
            for _ in range(layers):
                units = [_Unit(site, width, 4 * growth, 1)] if compact else []
                units.append(_Unit(site, 4 * growth if compact else width, growth, 3))
                self.features.append(_Layer(*units))
                width += growth
        self.site, self.head = site(width), Head(width, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.site(self.features(x))[0])
