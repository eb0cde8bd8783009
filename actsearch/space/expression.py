"""An activation function as an immutable value."""

from collections.abc import Mapping
from functools import cached_property

from actsearch.errors import InputError
from actsearch.space.node import Node, walk
from actsearch.space.printer import format_node, format_number

MAX_NODES = 1000
MAX_PARAMETERS = 64


class Expression:
    """A graph over `x`, with the starting value of each trainable parameter.

    `str()` gives the canonical text, which parses back to an equal expression. Equality is of
    spelling; `actsearch.space.identity` compares what expressions compute.
    """

    def __init__(self, root: Node, starts: Mapping[str, float] | None = None) -> None:
        nodes = walk(root)
        self.root = root
        self.parameters = tuple(node.name for node in nodes if node.op == "parameter")
        self.starts = tuple((starts or {}).get(name, 1.0) for name in self.parameters)
        if len(nodes) > MAX_NODES:
            raise InputError(f"the formula has more than {MAX_NODES:,} different terms")
        if len(self.parameters) > MAX_PARAMETERS:
            raise InputError(f"the formula has more than {MAX_PARAMETERS} parameters")

    @cached_property
    def text(self) -> str:
        starts = zip(self.parameters, self.starts, strict=True)
        moved = [f"{name}={format_number(start)}" for name, start in starts if start != 1]
        return format_node(self.root) + (f"; {', '.join(moved)}" if moved else "")

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"parse({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple:
        from actsearch.space.parser import parse

        return parse, (self.text,)
