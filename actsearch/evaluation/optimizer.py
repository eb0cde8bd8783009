"""SGD with momentum on one flat buffer, so that a step is a handful of operations."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn

from actsearch.evaluation.settings import Settings

_ALIGNMENT = 32  # values; a cache line of bf16


class FlatSGD:
    """Takes over the model's parameters, which become views of its buffers.

    The master weights are float32. Convolutions read a channels-last copy in `dtype`. Weight decay
    applies to convolutions and the classifier, never to a norm's or the function's parameters.
    """

    def __init__(
        self,
        model: nn.Module,
        settings: Settings,
        dtype: torch.dtype,
        users: Mapping[Tensor, int] | None = None,
    ) -> None:
        """`users` counts the channels that share a parameter, which follows their mean gradient."""
        self._settings = settings
        trained = (p for p in model.parameters() if p.requires_grad)
        self.parameters = sorted(trained, key=lambda p: -p.dim())
        sizes = (-(-p.numel() // _ALIGNMENT) * _ALIGNMENT for p in self.parameters)
        self._starts = [0, *accumulate(sizes)]
        self._decayed = self._starts[sum(p.dim() > 1 for p in self.parameters)]
        self._convs = sum(p.dim() == 4 for p in self.parameters)

        self.weights = self.parameters[0].new_zeros(self._starts[-1])
        self.velocity = torch.zeros_like(self.weights)
        self._gradient = torch.zeros_like(self.weights)
        self._gradients = self._views(self._gradient)
        pairs = zip(self.parameters, self._gradients, strict=True)
        self._shared = {gradient: users[p] for p, gradient in pairs if users and p in users}
        self._working = self.weights.to(dtype)
        views = zip(self._views(self.weights), self._views(self._working), strict=True)
        for parameter, (master, working) in zip(self.parameters, views, strict=True):
            master.copy_(parameter.detach())
            parameter.data = working if parameter.dim() == 4 else master
        self.publish()

    def step(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        settings, gradient, decayed = self._settings, self._gradient, slice(self._decayed)
        for same_dtype in (slice(self._convs), slice(self._convs, None)):  # one launch each
            if targets := self._gradients[same_dtype]:
                torch._foreach_copy_(targets, list(gradients[same_dtype]))
        if self._shared:
            torch._foreach_div_(list(self._shared), list(self._shared.values()))
        gradient[decayed].add_(self.weights[decayed], alpha=settings.weight_decay)
        torch.add(gradient, self.velocity, alpha=settings.momentum, out=self.velocity)
        if settings.nesterov:
            gradient.add_(self.velocity, alpha=settings.momentum)
        self.weights.addcmul_(gradient if settings.nesterov else self.velocity, rate, value=-1)
        self.publish()

    def publish(self) -> None:
        """Bring the convolutions' copy up to date with the master weights."""
        if self._working is not self.weights:
            convolutions = slice(self._starts[self._convs])
            self._working[convolutions].copy_(self.weights[convolutions])

    def _views(self, flat: Tensor) -> list[Tensor]:
        views = []
        for parameter, start in zip(self.parameters, self._starts, strict=False):
            piece = flat[start : start + parameter.numel()]
            if parameter.dim() == 4:
                views.append(piece.view(parameter.movedim(1, -1).shape).movedim(-1, 1))
            else:
                views.append(piece.view(parameter.shape))
        return views
