"""Turn an expression into arithmetic for its value and slopes. Every backend starts here.

Slopes come from the chain rule over each operator's own row. Differentiating a whole formula
symbolically is not stable: sigmoid's derivative becomes NaN at -100, and sinc's at 0.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actsearch.space.expression import Expression
from actsearch.space.node import Node, walk
from actsearch.space.operators import OPERATORS
from actsearch.space.primitives import NUMPY
from actsearch.space.program import Builder, Program, Value
from actsearch.space.stable import stabilize
from actsearch.space.template import expand


class Lowered:
    """An expression's steps in the builder of `x`, with parameters as inputs of that builder."""

    def __init__(self, expression: Expression, x: Value, native: Sequence[str] = ()) -> None:
        """The `native` operators stay whole, for a backend that has them."""
        self._builder = builder = x.builder
        self._nodes = walk(stabilize(expression.root))
        self._values: dict[Node, Value] = {}
        self._inputs = ("x", *expression.parameters)
        self._explosive: set[Node] = set()
        for node in self._nodes:
            if node.args:
                row = OPERATORS[node.op]
                if row.explosive or not self._explosive.isdisjoint(node.args):
                    self._explosive.add(node)
                whole = node.op in native and self._values[node.args[0]].constant is None
                template = row.call if whole else row.value or row.call
                value = self._expand(template, self._operands(node))
            elif node.op == "number":
                value = builder.number(node.value)
            else:
                value = builder.input(node.name) if node.name else x
            self._values[node] = value
        self.value = self._values[self._nodes[-1]]

    def slopes(self) -> dict[str, Value]:
        """The derivative of the value by `x` and by each parameter."""
        zero = self._builder.number(0)
        slopes = dict.fromkeys(self._inputs, zero)
        adjoints = {self._nodes[-1]: self._builder.number(1)}
        for node in reversed(self._nodes):
            if node not in adjoints:
                continue
            if node.op in ("x", "parameter"):
                slopes[node.name or "x"] = adjoints[node]
            elif node.args:
                names = {**self._operands(node), "y": self._values[node]}
                for arg, template in zip(node.args, OPERATORS[node.op].slopes, strict=True):
                    if self._values[arg].constant is None:
                        share = self._chain(node, adjoints[node], self._expand(template, names))
                        adjoints[arg] = adjoints.get(arg, zero) + share
        return slopes

    def _operands(self, node: Node) -> dict[str, Value]:
        return {name: self._values[arg] for name, arg in zip("ab", node.args, strict=False)}

    def _expand(self, template: str, names: Mapping[str, Value]) -> Value:
        return expand(template, names, self._builder.apply, self._builder.number)

    def _chain(self, node: Node, adjoint: Value, slope: Value) -> Value:
        """A branch that is not taken contributes 0, even where its own slope has overflowed."""
        if node not in self._explosive or slope.constant is not None:
            return adjoint * slope
        return adjoint.call("eq", 0).call("where", 0, adjoint * slope)


@lru_cache(maxsize=256)
def value_program(expression: Expression) -> Program:
    """From `x` and the parameters to `y`."""
    builder = Builder()
    return builder.finish({"y": Lowered(expression, builder.input("x")).value})


@lru_cache(maxsize=256)
def slope_program(expression: Expression) -> Program:
    """From `x` and the parameters to the slope by each, under the same names."""
    builder = Builder()
    return builder.finish(Lowered(expression, builder.input("x")).slopes())


def evaluate(
    expression: Expression,
    x: NDArray,
    parameters: Sequence[ArrayLike] | None = None,
    slope: bool = False,
) -> NDArray:
    """The value, or the slope by `x`, in the precision of `x`. Parameters broadcast against it."""
    values = [np.asarray(p, x.dtype) for p in parameters or expression.starts]
    inputs = {"x": x, **dict(zip(expression.parameters, values, strict=True))}
    program, output = (slope_program, "x") if slope else (value_program, "y")
    with np.errstate(all="ignore"):
        result = program(expression).run(inputs, NUMPY, x.dtype.type)[output]
    return np.broadcast_to(result, np.broadcast_shapes(x.shape, *(v.shape for v in values)))
