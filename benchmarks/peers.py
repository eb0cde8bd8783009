"""The same networks as a careful user writes them: torch's own layers, autocast and optimiser."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from actsearch.evaluation.models.build import build_model
from actsearch.evaluation.models.parts import Conv
from actsearch.evaluation.settings import Settings
from actsearch.space.expression import Expression
from actsearch.space.node import walk

_CALLS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "pow": "{} ** {}",
    "max": "torch.maximum({}, {})",
    "min": "torch.minimum({}, {})",
    "sinc": "torch.sinc({} / torch.pi)",
    "softplus": "F.softplus({})",
}
_CLAMPS = {"max": "{}.clamp(min={})", "min": "{}.clamp(max={})"}


def handwritten(expression: Expression) -> Callable[..., Tensor]:
    """One torch call for each operator, in real source code that `torch.compile` can trace."""
    names, lines = {}, [f"def function({', '.join(('x', *expression.parameters))}):"]
    for node in walk(expression.root):
        names[node] = f"({node.value!r})" if node.op == "number" else node.name or "x"
        if node.args:
            call = _CALLS.get(node.op, f"torch.{node.op}({{}})")
            call = _CLAMPS.get(node.op, call) if node.args[-1].op == "number" else call
            names[node] = f"v{len(lines)}"
            lines.append(f"    {names[node]} = {call.format(*(names[arg] for arg in node.args))}")
    namespace = {"torch": torch, "F": F}
    exec("\n".join([*lines, f"    return {names[expression.root]}"]), namespace)
    return namespace["function"]


class EagerSite(nn.Module):
    def __init__(self, function: Callable, starts: tuple[float, ...], channels: int) -> None:
        super().__init__()
        self.function, self.norm = function, nn.BatchNorm2d(channels)
        self.betas = nn.ParameterList(torch.full((1, channels, 1, 1), start) for start in starts)

    def forward(self, x: Tensor, skip: Tensor | None = None, add: str = "after") -> tuple:
        x = x + skip if skip is not None and add == "before" else x
        z = self.norm(x) + skip if skip is not None and add == "after" else self.norm(x)
        y = self.function(z, *[beta.to(z.dtype) for beta in self.betas])
        return y, x if add == "before" else y


def eager_model(expression: Expression, settings: Settings) -> nn.Module:
    site = partial(EagerSite, handwritten(expression), expression.starts)
    model = build_model(settings, site, 3, 10, seed=0)
    for path, conv in list(model.named_modules()):
        if isinstance(conv, Conv):
            outputs, inputs, size, _ = conv.weight.shape
            theirs = nn.Conv2d(inputs, outputs, size, conv.stride, size // 2, bias=False)
            theirs.weight = conv.weight
            model.set_submodule(path, theirs)
    return model


def peer_step(
    expression: Expression, settings: Settings, device: torch.device, bf16: bool, compiled: bool
) -> Callable[[], object]:
    """A step on one fixed batch: unlike the product, a peer pays nothing for augmentation."""
    torch.compiler.reset()
    torch.backends.cudnn.benchmark = True
    layout = torch.channels_last  # the faster one in fp32 too
    model = eager_model(expression, settings).to(device, memory_format=layout)
    mode = "reduce-overhead" if device.type == "cuda" else None
    forward = torch.compile(model, mode=mode) if compiled else model
    named = dict(model.named_parameters())
    decayed = {name for name, p in named.items() if name.endswith("weight") and p.dim() > 1}
    groups = [
        {
            "params": [p for n, p in named.items() if (n in decayed) == decay],
            "weight_decay": decay * 5e-4,
        }
        for decay in (True, False)
    ]
    optimizer = torch.optim.SGD(groups, lr=0, momentum=0.9, nesterov=True, foreach=True)
    x = torch.randn(settings.batch_size, 3, settings.resolution, settings.resolution)
    x, labels = x.to(device, memory_format=layout), torch.randint(10, x.shape[:1]).to(device)

    def step() -> None:
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = F.cross_entropy(forward(x), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step
