"""The operators of a space: rows of the table, by name, and users' own, as formulas."""

import re
from collections.abc import Sequence
from functools import cache

from actsearch.errors import InputError, unknown
from actsearch.space.expression import Expression
from actsearch.space.node import Node, X, instantiate, parameter, substitute, walk
from actsearch.space.operators import OPERATORS, UNARY
from actsearch.space.parser import parse
from actsearch.space.printer import format_node

MAX_OWN_SIZE = 100  # terms in a user's operator

_OTHER_NAMES = {"id": "identity", "+": "add", "-": "sub", "*": "mul", "/": "div"}
_INPUTS = {name: parameter(name) for name in ("x1", "x2")}


def applied(word: str, starts: dict[str, float], *operands: Node) -> Node:
    """Each use of an operator has new parameters, whose starts are added to `starts`."""

    def new(start: float) -> Node:
        starts[name := f"new{len(starts)}"] = start
        return parameter(name)

    if row := OPERATORS.get(word):
        names = dict(zip("ab", operands, strict=False), beta=new(row.start))
        return instantiate(row.form or row.call, names)
    own = _own(word, len(operands))
    pairs = zip(own.parameters, own.starts, strict=True)
    leaves = {parameter(name): new(start) for name, start in pairs if name not in _INPUTS}
    inputs = [X] if len(operands) == 1 else _INPUTS.values()
    return substitute(own.root, leaves | dict(zip(inputs, operands, strict=True)))


def operator_formula(name: str) -> str:
    """How an operator of the table is written, such as `beta*x` for `scale`."""
    row = OPERATORS[name]
    a, b = (X, X) if row.arity == 1 else _INPUTS.values()
    names = {"a": a, "b": b, "beta": parameter("beta")}
    return format_node(instantiate(row.form or row.call, names))


def chosen(words: Sequence[str], table: tuple[str, ...]) -> tuple[str, ...]:
    """Those of the table, by name or by formula and in its order, and then the user's own."""
    arity, kind = (1, "unary operator") if table is UNARY else (2, "binary operator")
    names = {operator_formula(name).replace(" ", ""): name for name in table}
    names |= {other: name for other, name in _OTHER_NAMES.items() if name in table}
    names |= {name: name for name in table} | ({"max(x,0)": "relu"} if arity == 1 else {})
    found = set()
    for word in words:
        try:
            found.add(names.get(re.sub(r"\s", "", word).lower()) or _own(word, arity).text)
        except InputError as error:
            if word.strip().isidentifier():
                raise unknown(kind, word, table) from None
            raise InputError(f"in a {kind}: {error}") from None
    if not found:
        raise InputError(f"a space needs at least one {kind}")
    found = {names.get(word.replace(" ", ""), word) for word in found}
    return (*(name for name in table if name in found), *sorted(found - set(table)))


@cache
def _own(formula: str, arity: int) -> Expression:
    expression = parse(formula, _INPUTS if arity == 2 else None)
    if arity == 2 and X in walk(expression.root):
        raise InputError(f"the inputs of {formula!r} must be x1 and x2")
    if expression.root.size > MAX_OWN_SIZE:
        raise InputError(f"an operator has at most {MAX_OWN_SIZE} terms")
    return expression
