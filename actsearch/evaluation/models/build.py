"""The network that a recipe describes."""

from torch import nn

from actsearch.evaluation.models.densenet import DenseNet
from actsearch.evaluation.models.mlp import MLP
from actsearch.evaluation.models.parts import initialize
from actsearch.evaluation.models.resnet import PreActResNet, ResNet
from actsearch.evaluation.settings import Settings
from actsearch.layers.check import Add
from actsearch.layers.site import SiteFactory


def build_model(
    settings: Settings, site: SiteFactory, channels: int, classes: int, seed: int
) -> nn.Module:
    kind, blocks, width = settings.model, settings.blocks, settings.width
    model: nn.Module
    if kind == "resnet":
        model = ResNet(site, blocks, width, channels, classes)
    elif kind == "mlp":
        model = MLP(site, blocks, width, channels * settings.resolution**2, classes)
    elif kind.startswith("densenet"):
        model = DenseNet(site, kind == "densenet-bc", blocks, int(width), channels, classes)
    else:
        model = PreActResNet(site, kind, blocks, width, channels, classes)
    initialize(model, settings.init, seed)
    return model


def residual_adds(settings: Settings) -> tuple[Add, ...]:
    """The kinds of site that the network has, each of which is a kernel of its own."""
    if settings.model == "mlp":
        return ()
    if settings.model.startswith("densenet"):
        return (None,)
    return None, "after" if settings.model == "resnet" else "before"
