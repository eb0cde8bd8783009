"""The immutable graph beneath an expression."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar
from weakref import WeakValueDictionary

from actsearch.errors import InputError
from actsearch.space.operators import EPS
from actsearch.space.template import expand

T = TypeVar("T")

MAX_DEPTH = 200
MAX_SIZE = 100_000
CONSTANTS = {"eps": EPS, "pi": math.pi, "e": math.e}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Equal nodes are one object, so a repeated subexpression is shared and `is` compares."""

    op: str  # an operator's name, or "x", "number" or "parameter"
    args: tuple["Node", ...] = ()
    name: str = ""
    value: float = 0.0
    depth: int = 1
    size: int = 1  # written out in full, with shared parts repeated


_NODES: WeakValueDictionary[tuple, Node] = WeakValueDictionary()
X = Node("x")


def number(value: float) -> Node:
    return _NODES.setdefault(("number", value), Node("number", value=value + 0.0))


def parameter(name: str) -> Node:
    return _NODES.setdefault(("parameter", name), Node("parameter", name=name))


def apply(op: str, *args: Node) -> Node:
    if op == "neg" and args[0].op == "number":
        return number(-args[0].value)
    if known := _NODES.get((op, args)):
        return known
    depth, size = 1 + max(arg.depth for arg in args), 1 + sum(arg.size for arg in args)
    if depth > MAX_DEPTH:
        raise InputError(f"the formula is more than {MAX_DEPTH} operations deep")
    if size > MAX_SIZE:
        raise InputError(f"written out, the formula has more than {MAX_SIZE:,} terms")
    return _NODES.setdefault((op, args), Node(op, args, depth=depth, size=size))


def instantiate(template: str, names: Mapping[str, Node]) -> Node:
    return expand(template, {**_CONSTANT_NODES, **names}, apply, number)


def walk(root: Node) -> list[Node]:
    """Every distinct node once, operands first and from left to right."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for arg in node.args:
                visit(arg)
            seen[node] = None

    visit(root)
    return list(seen)


def fold(root: Node, combine: Callable[[Node, list[T]], T]) -> T:
    """Compute a result for each node from its operands' results, and return the root's."""
    results: dict[Node, T] = {}
    for node in walk(root):
        results[node] = combine(node, [results[arg] for arg in node.args])
    return results[root]


def substitute(root: Node, leaves: Mapping[Node, Node]) -> Node:
    return fold(root, lambda node, args: apply(node.op, *args) if args else leaves.get(node, node))


_CONSTANT_NODES = {name: number(value) for name, value in CONSTANTS.items()}
