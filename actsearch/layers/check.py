"""Hold a candidate's new kernels against the plain torch path before they are trusted."""

import copy
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from actsearch.errors import KernelMismatch
from actsearch.layers import fused
from actsearch.layers.site import Site
from actsearch.space.expression import Expression

Add = Literal["before", "after"] | None

_DRAWS = 3  # one can be unlucky, but a fault in the code shows in all
_SHAPE = 2, 16, 4, 4
_NUDGE = 3e-6  # a few roundings of a pre-activation


def check_kernels(
    expression: Expression, adds: Sequence[Add], dtype: torch.dtype, device: torch.device
) -> bool:
    """Whether coarse polynomials will do for the function; raises if not even fine ones agree."""

    def mismatch(coarse: bool, seed: int) -> str | None:
        sites = ((Site(expression, _SHAPE[1], coarse=coarse), add) for add in adds)
        return next(filter(None, (_mismatch(*site, dtype, device, seed) for site in sites)), None)

    if fused.backend(device) is None:
        return False
    if dtype == torch.bfloat16 and not mismatch(coarse=True, seed=0):
        return True
    for seed in range(_DRAWS):
        if not (what := mismatch(coarse=False, seed=seed)):
            return False
    raise KernelMismatch(f"{what} of {expression} in {dtype} on {device}")


@torch.enable_grad()
def _mismatch(
    site: Site, add: Add, dtype: torch.dtype, device: torch.device, seed: int
) -> str | None:
    """What differs, of training's value and gradients and evaluation's value.

    Many candidates magnify rounding without bound, as sin(exp(x^3)) and 1/x do. So each value may
    differ by as much as the plain path's own does, between precisions and under a nudge.
    """
    generator = torch.Generator().manual_seed(seed)
    # In sixteenths, so that their sums are exact in bf16.
    tensors = (16 * torch.randn(4, *_SHAPE, generator=generator)).round().clamp(-63, 63) / 16
    with torch.no_grad():
        for parameter in site.parameters():
            parameter.add_(0.05 * torch.randn(parameter.shape, generator=generator))

    def plain(precision: torch.dtype, nudge: float) -> dict[str, Tensor]:
        twin = copy.deepcopy(site).to(precision)
        twin.kernels, twin.bias.data = False, twin.bias.data + nudge
        return _results(twin, tensors.to(precision), add)

    expected = plain(torch.float32, 0)
    wider, nudged = plain(torch.float64, _NUDGE), plain(torch.float32, -_NUDGE)
    actual = _results(site.to(device), tensors.to(device, dtype), add)
    tolerance = 2e-2 if dtype == torch.bfloat16 else 1e-3
    for name, value in expected.items():
        size = value.abs().nan_to_num(0, 0)
        scale = size.amax((0, 2, 3), keepdim=True) / 10 if size.dim() == 4 else size.median()
        unsteady = (wider[name] - value).abs() + (nudged[name] - value).abs()
        allowed = tolerance * (size + scale) + 10 * unsteady + 1e-4
        wrong = allowed.isfinite() & ~((actual[name] - value).abs() <= allowed)
        # A value beside a kink or a pole can still be off, and it takes its channel along.
        if wrong.float().mean() > (0.15 if size.dim() == 4 else 0.5):
            return name
    return None


def _results(site: Site, tensors: Tensor, add: Add) -> dict[str, Tensor]:
    x, skip, *upstream = (tensor.clone() for tensor in tensors)
    inputs = {"x": x.requires_grad_()} | ({"skip": skip.requires_grad_()} if add else {})
    arguments = (x, skip, add) if add else (x,)
    outputs = site(*arguments)[: len(inputs)]
    leaves = inputs | dict(site.named_parameters())
    # As one number: given the outputs' gradients instead, torch would import sympy.
    total = (torch.stack(outputs) * torch.stack(upstream[: len(outputs)])).sum()
    gradients = torch.autograd.grad(total, list(leaves.values()))
    results = {f"the gradient by {name}": g for name, g in zip(leaves, gradients, strict=True)}
    with torch.no_grad():
        results |= {"the value": outputs[0], "the value in evaluation": site.eval()(*arguments)[0]}
    return {name: result.detach().cpu().double() for name, result in results.items()}
