"""Residual networks for small images: three stages, each at half the size of the one before."""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.evaluation.models.parts import Conv, Head
from actsearch.layers.site import SiteFactory


def _stages(blocks: int, width: float) -> Iterator[tuple[int, int]]:
    """The channels and the stride of each block."""
    for stage in range(3):
        for block in range(blocks):
            yield round(16 * width) << stage, 2 if stage and not block else 1


def _padded_shortcut(x: Tensor, outputs: int, stride: int) -> Tensor:
    """The shortcut without weights: every other pixel, and zeros for the new channels."""
    if stride == 1:
        return x
    batch, inputs, side, _ = x.shape
    extra, half = outputs - inputs, side // stride
    # One view, of the channels-last memory, so that its gradient is one copy in that layout too.
    kept = x.permute(0, 2, 3, 1).reshape(batch * half, stride, half, stride, inputs)[:, 0, :, 0]
    return (
        F.pad(kept, (extra // 2, extra - extra // 2))
        .view(batch, half, half, -1)
        .permute(0, 3, 1, 2)
    )


class _Block(nn.Module):
    def __init__(self, site: SiteFactory, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.outputs, self.stride = outputs, stride
        self.conv1, self.site1 = Conv(inputs, outputs, 3, stride), site(outputs)
        self.conv2, self.site2 = Conv(outputs, outputs), site(outputs)

    def forward(self, x: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        x, _ = self.site1(self.conv1(x))
        return self.site2(self.conv2(x), _padded_shortcut(carried, self.outputs, self.stride))


class ResNet(nn.Module):
    """He, Zhang, Ren and Sun (2015): the function comes after each residual add."""

    def __init__(
        self, site: SiteFactory, blocks: int, width: float, channels: int, classes: int
    ) -> None:
        super().__init__()
        inputs = round(16 * width)
        self.stem, self.site = Conv(channels, inputs), site(inputs)
        self.blocks = nn.ModuleList()
        for outputs, stride in _stages(blocks, width):
            self.blocks.append(_Block(site, inputs, outputs, stride))
            inputs = outputs
        self.head = Head(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        x, carried = self.site(self.stem(x))
        for block in self.blocks:
            x, carried = block(x, carried)
        return self.head(x)


class _PreActBlock(nn.Module):
    """Returns its branch and its shortcut apart: the next site adds them."""

    def __init__(self, site: SiteFactory, kind: str, inputs: int, inner: int, stride: int) -> None:
        super().__init__()
        self.outputs, self.stride = inner * (4 if kind == "bottleneck" else 1), stride
        if kind == "bottleneck":
            shapes = [(inputs, inner, 1, stride), (inner, inner, 3, 1), (inner, self.outputs, 1, 1)]
        else:
            shapes = [(inputs, inner, 3, stride), (inner, inner, 3, 1)]
        self.sites = nn.ModuleList(site(shape[0]) for shape in shapes)
        self.convs = nn.ModuleList(Conv(*shape) for shape in shapes)
        projects = kind != "preact" and (inputs != self.outputs or stride > 1)
        self.projection = Conv(inputs, self.outputs, 1, stride) if projects else None

    def forward(self, x: Tensor, skip: Tensor | None) -> tuple[Tensor, Tensor]:
        (site, conv), *others = zip(self.sites, self.convs, strict=True)
        x, total = site(x, skip, "before")
        if self.projection:
            skip = self.projection(x)
        else:
            skip = _padded_shortcut(total, self.outputs, self.stride)
        x = conv(x)
        for site, conv in others:
            x = conv(site(x)[0])
        return x, skip


class PreActResNet(nn.Module):
    """The function comes before each convolution, and the residual path is left alone.

    `kind` is "preact" or "bottleneck" (He, Zhang, Ren and Sun, 2016), or "wide" (Zagoruyko and
    Komodakis, 2016).
    """

    def __init__(
        self, site: SiteFactory, kind: str, blocks: int, width: float, channels: int, classes: int
    ) -> None:
        super().__init__()
        inputs = 16 if kind == "wide" else round(16 * width)
        self.stem = Conv(channels, inputs)
        self.blocks = nn.ModuleList()
        for inner, stride in _stages(blocks, width):
            self.blocks.append(block := _PreActBlock(site, kind, inputs, inner, stride))
            inputs = block.outputs
        self.site, self.head = site(inputs), Head(inputs, classes)

    def forward(self, x: Tensor) -> Tensor:
        x, skip = self.stem(x), None
        for block in self.blocks:
            x, skip = block(x, skip)
        return self.head(self.site(x, skip, "before")[0])
