"""Where a trained model's pre-activations and learned parameters lie."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from actsearch.layers.activation import Activation, activations
from actsearch.layers.site import Site

Histogram = tuple[float, float, list[int]]  # the two ends, and equal bins between them
_BINS = 32


def of_parameters(layers: Sequence[Activation]) -> dict[str, Histogram]:
    names = layers[0].expression.parameters if layers else ()
    return {name: _histogram([getattr(layer, name) for layer in layers]) for name in names}


@torch.no_grad()
def of_inputs(model: nn.Module, batch: Tensor) -> Histogram:
    """Over all the activations of a model that is in evaluation mode."""
    seen: list[Tensor] = []
    fused = [site for site in model.modules() if isinstance(site, Site) and site.kernels]
    hooks = [
        f.register_forward_pre_hook(lambda _, x: seen.append(x[0])) for f in activations(model)
    ]
    for site in fused:
        site.kernels = False  # a kernel never stores them
    model(batch)
    for site in fused:
        site.kernels = True
    for hook in hooks:
        hook.remove()
    return _histogram(seen)


def _histogram(tensors: Sequence[Tensor]) -> Histogram:
    """Without the outermost thousandths, which would squeeze the rest into one bin."""
    values = torch.cat([tensor.detach().flatten().float() for tensor in tensors])
    values = values[:: 1 + len(values) // 20_000 | 1].nan_to_num().clamp(-1e9, 1e9).cpu().double()
    low, high = values.quantile(values.new_tensor([0.001, 0.999]), interpolation="nearest").tolist()
    low, high = round(low - 0.01, 2), round(high + 0.01, 2)
    return low, high, values.histc(_BINS, low, high).int().tolist()
