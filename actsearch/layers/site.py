"""The place of an activation in a built-in model, with the norm and the residual add around it."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.layers import fused
from actsearch.layers.activation import Activation
from actsearch.layers.passes import EPSILON, MOMENTUM, Form
from actsearch.space.expression import Expression


class Site(nn.Module):
    """BatchNorm, then the activation: fused where the device has kernels, else in plain torch."""

    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        expression: Expression,
        channels: int,
        norm: bool = True,
        kernels: bool = True,
        coarse: bool = False,
    ) -> None:
        super().__init__()
        self.norm, self.kernels, self.coarse = norm, kernels, coarse
        self.activation = Activation(expression, channels)
        if norm:
            self.weight = nn.Parameter(torch.ones(channels))
            self.bias = nn.Parameter(torch.zeros(channels))
            self.register_buffer("running_mean", torch.zeros(channels))
            self.register_buffer("running_var", torch.ones(channels))

    def forward(
        self,
        x: Tensor,
        skip: Tensor | None = None,
        add: Literal["before", "after"] = "after",
    ) -> tuple[Tensor, Tensor]:
        """The activation's output, and what a residual connection carries on from here.

        `skip` is added before the norm in a pre-activation network, which carries the sum on. In
        the original ResNet it is added after the norm, and the output itself is carried on.
        """
        if skip is not None and add == "before" and not self.norm:
            x, skip = x + skip, None  # the norm's passes are the ones that do this add
        frozen = self.norm and not self.training
        if self.kernels and fused.supports(x) and not (frozen and torch.is_grad_enabled()):
            y, carried = self._fused(x, skip, add, frozen)
        else:
            y, carried = self._plain(x, skip, add)
        if carried is None:
            return y, x if add == "before" else y
        return y, carried

    def _fused(
        self, x: Tensor, skip: Tensor | None, add: Literal["before", "after"], frozen: bool
    ) -> tuple[Tensor, Tensor | None]:
        norm: Literal["running", "batch"] = "running" if frozen else "batch"
        form = Form(norm if self.norm else "none", "none" if skip is None else add, self.coarse)
        own: dict = self.activation._parameters
        if self.activation.channels == 1:
            own = {name: p.expand(x.shape[1]).contiguous() for name, p in own.items()}
        state = {**self._parameters, **self._buffers, **own}
        return fused.fused_site(self.activation.expression, form, x, skip, state)

    def _plain(self, x: Tensor, skip: Tensor | None, add: str) -> tuple[Tensor, Tensor | None]:
        total = x + skip if skip is not None and add == "before" else None
        z = x if total is None else total
        if self.norm:
            statistics = self.running_mean, self.running_var
            z = F.batch_norm(
                z, *statistics, self.weight, self.bias, self.training, MOMENTUM, EPSILON
            )
        z = z + skip if skip is not None and add == "after" else z
        return self.activation(z, kernels=False), total


SiteFactory = Callable[[int], Site]  # from the number of channels
