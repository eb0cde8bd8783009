"""f(x) and its mirror -f(-x), which train alike in a network that has no favoured sign.

Negating the first and the last layer's weights turns one training into the other, step for step.
"""

import numpy as np

from actsearch.space import probes
from actsearch.space.expression import Expression
from actsearch.space.node import Node, apply, fold, number
from actsearch.space.operators import OPERATORS

_X = np.geomspace(0.031, 4.1, 24)
_ZERO = number(0)

_Signed = tuple[int, Node]  # a sign that has not been applied yet, in the hope that it cancels


def upright(expression: Expression) -> Expression:
    """Of a function and its mirror, the one that is more like ReLU: livelier right of 0."""
    rows = probes.settings(expression.starts)
    for right, left in zip(*(probes.table(expression, x, rows) for x in (_X, -_X)), strict=True):
        with np.errstate(all="ignore"):
            livelier = np.abs(np.diff(right)).sum() - np.abs(np.diff(left)).sum()
            higher = (right + left).sum()  # decides between x^2 and -x^2
            noise = 1e-9 * (np.abs(right) + np.abs(left)).sum()
        for lead in (livelier, higher):  # each changes sign with the mirror
            if abs(lead) > noise:
                return expression if lead > 0 else mirror(expression)
    return expression


def mirror(expression: Expression) -> Expression:
    sign, root = fold(expression.root, _at_minus_x)
    starts = dict(zip(expression.parameters, expression.starts, strict=True))
    return Expression(_applied((-sign, root)), starts)


def _applied(signed: _Signed) -> Node:
    sign, node = signed
    if sign > 0:
        return node
    return apply("sub", *node.args[::-1]) if node.op == "sub" else apply("neg", node)


def _at_minus_x(node: Node, args: list[_Signed]) -> _Signed:
    if not args:
        return -1 if node.op == "x" else 1, node
    op, (sign, a), (other, b) = node.op, args[0], args[-1]
    if op == "neg":
        return -sign, a
    if parity := OPERATORS[op].parity:
        return sign if parity == "odd" else 1, apply(op, a)
    if op in ("mul", "div"):
        return sign * other, apply(op, a, b)
    if op in ("add", "sub"):
        alike = (sign == other) == (op == "add")
        return sign, apply("add" if alike else "sub", a, b)
    if op == "pow" and b.op == "number" and b.value.is_integer() and other > 0:
        return sign if b.value % 2 else 1, apply(op, a, b)
    if op == "relu" and sign < 0:
        return -1, apply("min", a, _ZERO)
    if op == "min" and sign < 0 and b is _ZERO:
        return -1, apply("relu", a)
    if op in ("max", "min") and sign < 0:
        return -1, apply("min" if op == "max" else "max", a, _applied((-other, b)))
    return 1, apply(op, *map(_applied, args))
