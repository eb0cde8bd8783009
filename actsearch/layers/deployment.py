"""SmeLU for hardware that has additions, multiplications, and only ReLU or a clipped linear."""

from actsearch.errors import InputError, unknown
from actsearch.layers.source import value_source
from actsearch.space.expression import Expression
from actsearch.space.node import Node, X, fold

# Of the exact identities, these are the ones in which no large terms cancel, so they hold in fp16.
_SMELU = {
    "relu": """def smelu(x, width):
    c = torch.relu(2 * width - torch.relu(width - x))
    return c * (c * (0.25 / width)) + torch.relu(x - width)
""",
    "clip": """def smelu(x, width):
    u = torch.clamp(x * (0.5 / width) + 0.5, 0, 1)
    return width * u * u + torch.clamp(x - width, 0, torch.finfo(x.dtype).max)
""",
}


def deployed_sources(expression: Expression, only: str) -> list[str]:
    """The definitions of `smelu` and `formula`. What does not depend on x may be anything."""
    if only not in _SMELU:
        raise unknown("operation", only, _SMELU)
    allowed = {"add", "sub", "mul", "neg", only}

    def varies(node: Node, args: list[bool]) -> bool:
        if any(args) and node.op not in allowed and (node.op, args) != ("smelu", [True, False]):
            raise InputError(f"{expression} needs {node.op}, so it cannot do with {only} alone")
        return node is X or any(args)

    fold(expression.root, varies)
    return [_SMELU[only], value_source(expression, native=["smelu"])]
