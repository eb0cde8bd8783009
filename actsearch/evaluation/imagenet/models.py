"""timm's models by name, and Mobile NASNet-A, with a function in place of their own."""

import timm
import torch
from timm.layers import ConvNormAct
from timm.models import nasnet
from torch import Tensor, nn

from actsearch.errors import InputError, suggestion
from actsearch.layers.swap.replace import replace_activations
from actsearch.space.expression import Expression

NASNET = "nasnet_mobile"


class MobileNASNet(nn.Module):
    """NASNet-A (4 @ 1056) of Zoph et al. (2018): three stages of four cells, from timm's cells."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        width = 1056 // 24
        self.conv = ConvNormAct(3, 32, 3, stride=2, padding=0, apply_act=False)
        self.stem0 = nasnet.CellStem0(32, width // 4, "same")
        self.stem1 = nasnet.CellStem1(32, width // 2, "same")
        self.reductions = nn.ModuleList()
        self.stages = nn.ModuleList()
        older, newer = width, 2 * width  # the channels of the two inputs of the next cell
        for reduction in (None, nasnet.ReductionCell0, nasnet.ReductionCell1):
            if reduction:
                width *= 2
                self.reductions.append(reduction(older, width, newer, width, "same"))
                newer = 4 * width
            cells = nn.ModuleList([nasnet.FirstCell(older, width // 2, newer, width, "same")])
            for before in (newer, 6 * width, 6 * width):
                cells.append(nasnet.NormalCell(before, width, 6 * width, width, "same"))
            self.stages.append(cells)
            older = newer = 6 * width
        self.act, self.head = nn.ReLU(), nn.Linear(newer, classes)

    def forward(self, x: Tensor) -> Tensor:
        older = self.stem0(x := self.conv(x))
        newer = self.stem1(x, older)
        for reduction, cells in zip([None, *self.reductions], self.stages, strict=True):
            newer = reduction(newer, older) if reduction else newer
            for cell in cells.children():
                older, newer = newer, cell(newer, older)
        return self.head(self.act(newer).mean((2, 3)))


def check_name(name: str) -> None:
    if name not in (names := [NASNET, *timm.list_models()]):
        raise InputError(f"timm has no model {name!r}{suggestion(name, names)}")


def create(name: str, classes: int) -> nn.Module:
    """With He's initialisation, from torch's global seed."""
    model = (
        MobileNASNet(classes) if name == NASNET else timm.create_model(name, num_classes=classes)
    )
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    return model


def build(name: str, classes: int, side: int, expression: Expression) -> nn.Module:
    model = create(name, classes)
    return replace_activations(model, expression, torch.zeros(1, 3, side, side))
