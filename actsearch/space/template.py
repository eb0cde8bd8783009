"""Fill in the templates of the operator table. Users' formulas never come here: see `parser`."""

import ast
from collections.abc import Callable, Mapping
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_SIGNS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.Lt: "lt",
    ast.Gt: "gt",
    ast.Eq: "eq",
}


@cache
def _tree(template: str) -> ast.expr:
    return ast.parse(template, mode="eval").body


def expand(
    template: str, names: Mapping[str, T], apply: Callable[..., T], number: Callable[[float], T]
) -> T:
    """Build `template` out of `apply(operation, *operands)`, `number` and the given names."""

    def visit(node: ast.expr) -> T:
        match node:
            case ast.Name(name):
                return names[name]
            case ast.Constant(int(value) | float(value)):
                return number(value)
            case ast.UnaryOp(ast.USub(), operand):
                return apply("neg", visit(operand))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return apply(_SIGNS[type(sign)], visit(left), visit(right))
            case ast.Call(ast.Name(name), operands):
                return apply(name, *map(visit, operands))
        raise SyntaxError(f"not a template: {template}")

    return visit(_tree(template))
