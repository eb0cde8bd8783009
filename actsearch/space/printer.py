"""Canonical text: the fewest brackets with which the parser rebuilds the same graph."""

from actsearch.space.node import CONSTANTS, Node, fold
from actsearch.space.operators import OPERATORS

_ATOM = 9
_NEGATION = OPERATORS["neg"].precedence
_NAMES = {value: name for name, value in CONSTANTS.items()}

_Piece = tuple[str, int]  # text, and how tightly it holds together


def format_number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def format_node(root: Node) -> str:
    return fold(root, _format)[0]


def _format(node: Node, args: list[_Piece]) -> _Piece:
    if node.op == "number":
        text = _NAMES.get(abs(node.value)) or format_number(abs(node.value))
        return (f"-{text}", _NEGATION) if node.value < 0 else (text, _ATOM)
    if not args:
        return node.name or "x", _ATOM
    row = OPERATORS[node.op]
    if not row.symbol:
        return f"{row.name}({', '.join(text for text, _ in args)})", _ATOM
    last, holds = args[-1]
    if holds <= row.precedence or last.startswith("-"):
        last = f"({last})"
    if row.arity == 1:
        return row.symbol + last, row.precedence
    first, holds = args[0]
    if holds < row.precedence or (node.op == "pow" and holds == row.precedence):
        first = f"({first})"
    return first + row.symbol + last, row.precedence
