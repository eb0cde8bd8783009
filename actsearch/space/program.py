"""Straight-line arithmetic: the form in which every backend receives its work."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from actsearch.space.primitives import NUMPY

_MAX_WHOLE_POWER = 2**24  # past this, float32 cannot tell odd from even


class Step(NamedTuple):
    op: str  # a primitive, "input" or "number"
    args: tuple[int, ...] = ()  # earlier steps
    leaf: Any = None  # an input's name or a number's value


@dataclass(frozen=True)
class Program:
    steps: tuple[Step, ...]
    outputs: tuple[tuple[str, int], ...]
    expiring: tuple[tuple[int, ...], ...]  # per step, the results that nothing later needs

    def run(
        self,
        inputs: Mapping[str, Any],
        primitives: Mapping[str, Callable[..., Any]],
        number: Callable[[float], Any],
    ) -> dict[str, Any]:
        results: list[Any] = []
        for (op, args, leaf), expiring in zip(self.steps, self.expiring, strict=True):
            if op == "input":
                results.append(inputs[leaf])
            elif op == "number":
                results.append(number(leaf))
            else:
                results.append(primitives[op](*[results[arg] for arg in args]))
            for index in expiring:
                results[index] = None
        return {name: results[index] for name, index in self.outputs}


def _operator(op: str, reflected: bool = False) -> Callable[["Value", "Operand"], "Value"]:
    def method(self: "Value", other: "Operand") -> "Value":
        return self.builder.apply(op, *((other, self) if reflected else (self, other)))

    return method


class Value:
    """A step's result. Arithmetic on it adds steps to its builder."""

    __slots__ = ("builder", "constant", "index")

    def __init__(self, builder: "Builder", index: int, constant: float | None) -> None:
        self.builder, self.index, self.constant = builder, index, constant

    def call(self, op: str, *others: "Operand") -> "Value":
        return self.builder.apply(op, self, *others)

    def __neg__(self) -> "Value":
        return self.call("neg")

    def __abs__(self) -> "Value":
        return self.call("abs")

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __lt__, __gt__ = _operator("lt"), _operator("gt")


Operand = Value | float


class Builder:
    """Collects steps, sharing repeated ones and folding constants.

    `expansions` replace primitives that the backend lacks by simpler ones.
    """

    def __init__(self, expansions: Mapping[str, Callable[..., Value]] | None = None) -> None:
        self._expansions = expansions or {}
        self._values: dict[Step, Value] = {}

    def input(self, name: str) -> Value:
        return self._add(Step("input", leaf=name))

    def number(self, value: float) -> Value:
        return self._add(Step("number", leaf=float(value)))

    def apply(self, op: str, *operands: Operand) -> Value:
        args = [arg if isinstance(arg, Value) else self.number(arg) for arg in operands]
        if op == "pow":
            return self._power(*args)
        if op in NUMPY and all(arg.constant is not None for arg in args):
            with np.errstate(all="ignore"):
                return self.number(NUMPY[op](*[np.float64(arg.constant) for arg in args]))
        if op == "where" and args[0].constant is not None:
            return args[1] if args[0].constant else args[2]
        if op in ("add", "mul"):
            args.sort(key=lambda arg: (arg.constant is not None, arg.index))
        if (op, args[-1].constant) in (("add", 0), ("sub", 0), ("mul", 1), ("div", 1)):
            return args[0]
        if op in self._expansions:
            return self._expansions[op](*args)
        return self._add(Step(op, tuple(arg.index for arg in args)))

    def finish(self, outputs: Mapping[str, Value]) -> Program:
        """The program that computes `outputs`, without the steps that they do not need."""
        steps = list(self._values)
        last_use: dict[int, int] = {value.index: -1 for value in outputs.values()}
        for index in reversed(range(len(steps))):
            if index in last_use:
                for arg in steps[index].args:
                    last_use.setdefault(arg, index)
        new = {old: index for index, old in enumerate(sorted(last_use))}
        return Program(
            tuple(
                Step(steps[old].op, tuple(new[arg] for arg in steps[old].args), steps[old].leaf)
                for old in new
            ),
            tuple((name, new[value.index]) for name, value in outputs.items()),
            tuple(tuple(new[a] for a in steps[old].args if last_use[a] == old) for old in new),
        )

    def _add(self, step: Step) -> Value:
        if step not in self._values:
            constant = step.leaf if step.op == "number" else None
            self._values[step] = Value(self, len(self._values), constant)
        return self._values[step]

    def _power(self, base: Value, exponent: Value) -> Value:
        """Whole powers are products. Others need a base of at least 0, and are 0 there."""
        n = exponent.constant
        if n is None or not n.is_integer() or abs(n) > _MAX_WHOLE_POWER:
            return base.call("eq", 0).call("where", 0, (exponent * base.call("log")).call("exp"))
        if n <= 0:
            return 1 / base.call("pow", -n) if n else self.number(1)
        root = base.call("pow", n // 2)
        return root * root * base if n % 2 else root * root
