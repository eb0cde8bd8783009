"""Write a function as a short file that needs only torch."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np

from actsearch.layers.activation import Activation
from actsearch.layers.deployment import deployed_sources
from actsearch.layers.plain import plain_function
from actsearch.layers.source import slope_source, value_source
from actsearch.space.expression import Expression
from actsearch.space.parser import parse

_TITLE = "The activation function"
_EXACT = '''class Function(torch.autograd.Function):
    """Autograd's own gradient of this formula is NaN or inexact at some inputs."""

    @staticmethod
    def forward(ctx, {inputs}):
        ctx.save_for_backward({inputs})
        return formula({inputs})

    @staticmethod
    def backward(ctx, dy):
        inputs = ctx.saved_tensors
        return tuple((dy * s).sum_to_size(t.shape) for s, t in zip(slopes(*inputs), inputs))
'''


def export(function: str | Expression | Activation, only: str | None = None) -> str:
    """The source of a module with a class `Activation(channels)`.

    For a trained `Activation`, that class starts with its channels, axis and parameter values.
    `only` is "relu" or "clip", to write a SmeLU with no other non-linear operation.
    """
    if not isinstance(function, Activation):
        return module_source(parse(function) if isinstance(function, str) else function, only=only)
    values = {name: getattr(function, name).tolist() for name in function.expression.parameters}
    return module_source(function.expression, values, function.channels, function.axis, only)


def is_export(content: bytes) -> bool:
    return content.startswith(f'"""{_TITLE}'.encode())


def module_source(
    expression: Expression,
    values: Mapping[str, Sequence[float]] | None = None,
    channels: int = 1,
    axis: int = 1,
    only: str | None = None,
) -> str:
    names, simple = expression.parameters, only or plain_function(expression).autograd_agrees
    title = textwrap.fill(f"{_TITLE} {expression}.", 94)
    blocks = [f'"""{title}"""\n\nimport torch\nfrom torch import nn\n']
    blocks += deployed_sources(expression, only) if only else [value_source(expression)]
    blocks += (
        [] if simple else [slope_source(expression), _EXACT.format(inputs=", ".join(["x", *names]))]
    )
    lines = ["class Activation(nn.Module):"]
    if names:
        lines += [
            '    """Each parameter is held once per channel. Give them no weight decay."""',
            "",
        ]
    lines += [
        f"    def __init__(self, channels={channels}, axis={axis}, inplace=False):",
        "        super().__init__()",
        *["        self.axis = axis"] * bool(names),
    ]
    for name, start in zip(names, expression.starts, strict=True):
        lines += _parameter(name, (values or {}).get(name, [start]))
    lines += ["", "    def forward(self, x):"]
    if names:
        lines += ["        shape = [-1 if i == self.axis % x.dim() else 1 for i in range(x.dim())]"]
    lines += [
        f"        wide = {'x.dtype' if only else 'torch.promote_types(x.dtype, torch.float32)'}"
    ]
    lines += [f"        {name} = self.{name}.view(shape).to(wide)" for name in names]
    call = f"{'formula' if simple else 'Function.apply'}({', '.join(['x.to(wide)', *names])})"
    lines += [f"        return {call}.to(x.dtype)"]
    return "\n\n".join([*blocks, "\n".join(lines) + "\n"])


def _parameter(name: str, values: Sequence[float]) -> list[str]:
    texts = [str(np.float32(v)) if np.isfinite(v) else f'float("{v}")' for v in values]
    assign = f"        self.{name} = nn.Parameter"
    if len(set(texts)) == 1:
        return [f"{assign}(torch.full((channels,), {texts[0]}))"]
    listed = textwrap.wrap(", ".join(texts), 88, break_on_hyphens=False)
    return [
        "        learned = [",
        *(f"            {line}" for line in listed),
        "        ]",
        f"{assign}(torch.tensor(learned).view(channels))",
    ]
