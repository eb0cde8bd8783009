"""A formula's simplified form, derivative and LaTeX, from sympy. For reading, never for training.

sympy rewrites freely (`x/x` is 1), and its time grows steeply with size, so it has limits here.
"""

import math
import operator
from dataclasses import dataclass
from typing import Any

import sympy

from actsearch.space.expression import Expression
from actsearch.space.lowering import value_program
from actsearch.space.node import CONSTANTS, Node, fold, walk
from actsearch.space.operators import OPERATORS
from actsearch.space.template import expand

MAX_SIZE = 300  # terms, for any symbolic form
MAX_SIMPLIFIED_SIZE = 24
_MAX_EXACT = 16  # larger whole numbers are floats, which sympy does not expand as powers
_MAX_DEPTH = 30

_X = sympy.Symbol("x", real=True)
_CONSTANTS = {
    CONSTANTS["eps"]: sympy.Symbol("epsilon", positive=True),
    CONSTANTS["pi"]: sympy.pi,
    CONSTANTS["e"]: sympy.E,
}
_SIGNS = {name: getattr(operator, name) for name in ("add", "sub", "mul", "pow", "neg")}
_SIGNS["div"] = operator.truediv
_OUR_NAMES = {"Max": "max", "Min": "min", "Abs": "abs", "epsilon": "eps", "**": "^"}


class sigmoid(sympy.Function):
    """Kept by name: written out in exponentials, Swish and its derivative are hard to read."""

    def fdiff(self, argindex: int = 1) -> Any:
        return self * (1 - self)

    def _eval_is_extended_real(self) -> bool | None:
        return self.args[0].is_extended_real or None

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        power = f"^{{{exp}}}" if exp else ""
        return rf"\sigma{power}\left({printer.doprint(self.args[0])}\right)"


@dataclass(frozen=True)
class Symbolic:
    simplified: str
    derivative: str
    latex: str


def symbolic(expression: Expression) -> Symbolic | None:
    """None past the limits of size, or where sympy finds the formula undefined."""
    root, value = expression.root, to_sympy(expression)
    if value is None:
        return None
    simple = root.size <= MAX_SIMPLIFIED_SIZE and _power_product(root) <= _MAX_EXACT
    shorter = sympy.simplify(value, ratio=1) if simple else value
    shorter = value if shorter.has(sympy.Piecewise) else shorter
    return Symbolic(_text(shorter), _text(shorter.diff(_X)), sympy.latex(value))


def latex(expression: Expression) -> str | None:
    value = to_sympy(expression)
    return None if value is None else sympy.latex(value)


def to_sympy(expression: Expression) -> Any:
    root = expression.root
    if root.size > MAX_SIZE or root.depth > _MAX_DEPTH or not _modest(expression):
        return None
    try:
        return fold(root, _convert)
    except (ValueError, TypeError):  # the maximum of a complex number, for instance
        return None


def _modest(expression: Expression) -> bool:
    """Whether every constant part fits a float: sympy would work out 9^9^9 digit by digit."""
    parts = (value_program(Expression(node)).steps for node in walk(expression.root))
    return all(math.isfinite(steps[0].leaf) for steps in parts if steps[-1].op == "number")


def _power_product(root: Node) -> float:
    """The highest degree that expanding the powers could reach."""

    def degree(node: Node, args: list[float]) -> float:
        if node.op == "pow":
            return args[0] * (abs(node.args[1].value) if node.args[1].op == "number" else 1e9)
        return max(args, default=1)

    return fold(root, degree)


def _number(value: float) -> Any:
    if abs(value) in _CONSTANTS:
        return _CONSTANTS[abs(value)] * (1 if value > 0 else -1)
    exact = float(value).is_integer() and abs(value) <= _MAX_EXACT
    return sympy.Integer(int(value)) if exact else sympy.Float(value)


def _apply(name: str, *args: Any) -> Any:
    return (sigmoid if name == "sigmoid" else _SIGNS.get(name) or getattr(sympy, name))(*args)


def _convert(node: Node, args: list[Any]) -> Any:
    if node.op == "number":
        return _number(node.value)
    if not args:
        return sympy.Symbol(node.name, real=True) if node.name else _X
    row = OPERATORS[node.op]
    return expand(row.sympy or row.call, dict(zip("ab", args, strict=False)), _apply, _number)


def _text(form: Any) -> str:
    text = sympy.sstr(form, full_prec=False)
    for theirs, ours in _OUR_NAMES.items():
        text = text.replace(theirs, ours)
    return text
