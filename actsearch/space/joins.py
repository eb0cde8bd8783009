"""The widths of the smooth joins in a formula, and formulas with their parameters fixed."""

from collections.abc import Mapping

import numpy as np

from actsearch.errors import InputError
from actsearch.space.expression import Expression
from actsearch.space.lowering import evaluate
from actsearch.space.node import Node, X, apply, fold, number, walk
from actsearch.space.operators import JOINS, MIN_WIDTH
from actsearch.space.printer import format_node


def widths(expression: Expression) -> list[Node]:
    return [node.args[1] for node in walk(expression.root) if node.op in JOINS]


def check_widths(expression: Expression) -> None:
    starts = dict(zip(expression.parameters, expression.starts, strict=True))
    for width in (width for width in widths(expression) if X not in walk(width)):
        if not MIN_WIDTH <= (value := _value(width, starts)) < np.inf:
            text = format_node(width)[:40]
            shown = text if width.op == "number" else f"{text} = {value:g}"
            raise InputError(f"a SmeLU's width must be at least {MIN_WIDTH}, not {shown}")


def fixed(expression: Expression, values: Mapping[str, float]) -> Expression:
    """The same function with numbers in the place of these parameters."""

    def rebuilt(node: Node, args: list[Node]) -> Node:
        if node.name in values:
            return number(values[node.name])
        if node.op in JOINS and not any(n is X or n.name for n in walk(args[1])):
            args[1] = number(max(abs(round(_value(args[1], {}), 10)), MIN_WIDTH))
        return apply(node.op, *args) if args else node

    starts = dict(zip(expression.parameters, expression.starts, strict=True))
    return Expression(fold(expression.root, rebuilt), starts)


def _value(node: Node, starts: Mapping[str, float]) -> float:
    return float(evaluate(Expression(node, starts), np.zeros(())))
