"""Typeset a formula as MathML, which browsers draw by themselves."""

import re

from actsearch.space.expression import Expression
from actsearch.space.node import Node, fold
from actsearch.space.operators import OPERATORS
from actsearch.space.printer import format_node

_LETTERS = {"alpha": "α", "beta": "β", "eps": "ε", "pi": "π", "sigmoid": "σ"}
_SIGNS = {"add": "+", "sub": "−", "mul": "·", "neg": "−"}
_ATOM = 9

_Piece = tuple[str, int]  # markup, and how tightly it holds together


def mathml(expression: Expression) -> str:
    """It holds only names and numbers that the parser has admitted."""
    return f"<math>{fold(expression.root, _piece)[0]}</math>"


def _fenced(markup: str, left: str = "(", right: str = ")") -> str:
    sign = "<mo>" if "<mfrac>" in markup else '<mo stretchy="false">'
    return f"<mrow>{sign}{left}</mo>{markup}{sign}{right}</mo></mrow>"


def _within(piece: _Piece, precedence: int) -> str:
    return piece[0] if piece[1] >= precedence else _fenced(piece[0])


def _piece(node: Node, args: list[_Piece]) -> _Piece:
    if not args:
        if name := re.fullmatch("([a-z]+)([0-9]*)", format_node(node)):
            letter = f"<mi>{_LETTERS.get(name[1], name[1])}</mi>"
            return (f"<msub>{letter}<mn>{name[2]}</mn></msub>" if name[2] else letter), _ATOM
        return f"<mn>{node.value:.4g}</mn>".replace("-", "−"), 0 if node.value < 0 else _ATOM
    row, inner = OPERATORS[node.op], "<mo>,</mo>".join(markup for markup, _ in args)
    if sign := _SIGNS.get(node.op):
        leading = 0 if node.args[0].op == "number" else row.precedence
        first = "".join(_within(piece, leading) for piece in args[:-1])
        last = _within(args[-1], 2)
        return f"<mrow>{first}<mo>{sign}</mo>{last}</mrow>", 1 if row.arity == 1 else row.precedence
    if node.op == "div":
        return f"<mfrac>{args[0][0]}{args[1][0]}</mfrac>", row.precedence
    if node.op == "pow":
        return f"<msup>{_within(args[0], _ATOM)}{args[1][0]}</msup>", row.precedence
    if node.op == "sqrt":
        return f"<msqrt>{inner}</msqrt>", _ATOM
    if node.op == "abs":
        return _fenced(inner, "|", "|"), _ATOM
    return f"<mrow><mi>{_LETTERS.get(node.op, node.op)}</mi>{_fenced(inner)}</mrow>", _ATOM
