"""The paper's search space: chained core units `b(u1(x1), u2(x2))`."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from actsearch.errors import InputError
from actsearch.space.expression import Expression
from actsearch.space.node import Node, X, apply, fold, parameter, substitute, walk
from actsearch.space.operators import BINARY, OPERATORS, UNARY
from actsearch.space.vocabulary import applied, chosen

MAX_UNITS = 12  # a unit can double the text, and twelve still fit the limits on a formula
_MAX_GROWN = 48  # operators; mutations only cut a larger expression


class Space(Protocol):
    """All that a controller knows of a space: a spelling is `length` choices from a vocabulary."""

    vocabulary: tuple[str, ...]
    length: int
    size: int

    def mask(self, choices: Sequence[int]) -> NDArray[np.bool_]:
        """Which words may follow `choices`."""

    def build(self, choices: Sequence[int]) -> Expression: ...

    def spelling(self, index: int) -> list[int]:
        """The choices of spelling number `index`, below `size`."""

    def vary(self, expression: Expression, rng: np.random.Generator) -> Expression:
        """A small change, out of this space's operators, to an expression of any origin."""


class Slots:
    """For a space in which each choice comes from one range of the vocabulary."""

    def __init__(self, vocabulary: tuple[str, ...], slots: Sequence[range]) -> None:
        self.vocabulary, self._slots = vocabulary, slots
        self.length, self.size = len(slots), math.prod(map(len, slots))

    def mask(self, choices: Sequence[int]) -> NDArray[np.bool_]:
        mask = np.zeros(len(self.vocabulary), bool)
        slot = self._slots[len(choices)]
        mask[slot.start : slot.stop] = True
        return mask

    def spelling(self, index: int) -> list[int]:
        choices = []
        for slot in reversed(self._slots):
            index, digit = divmod(index, len(slot))
            choices.append(slot[digit])
        return choices[::-1]


class UnitSpace(Slots):
    """Each unit picks two inputs (x or an earlier unit), their unary operators, and a binary."""

    def __init__(
        self, units: int, unary: Sequence[str] = UNARY, binary: Sequence[str] = BINARY
    ) -> None:
        if not 1 <= units <= MAX_UNITS:
            raise InputError(f"a space has 1 to {MAX_UNITS} units, not {units}")
        self.units = units
        self.unary, self.binary = chosen(unary, UNARY), chosen(binary, BINARY)
        inputs = ("x", *(f"unit{i}" for i in range(1, units)))
        vocabulary = (*inputs, *self.unary, *self.binary)
        unaries = range(units, units + len(self.unary))
        binaries = range(unaries.stop, len(vocabulary))
        slots = [unaries, unaries, binaries]  # the first unit can only read x
        for unit in range(2, units + 1):
            slots += [range(unit), range(unit), unaries, unaries, binaries]
        super().__init__(vocabulary, slots)

    def build(self, choices: Sequence[int]) -> Expression:
        starts: dict[str, float] = {}

        def operator(word: int, *operands: Node) -> Node:
            return applied(self.vocabulary[word], starts, *operands)

        outputs, words = [X], [0, 0, *choices]
        for unit in range(self.units):
            input1, input2, unary1, unary2, binary = words[5 * unit : 5 * unit + 5]
            sides = [(input1, unary1), (input2, unary2)]
            if (row := OPERATORS.get(self.vocabulary[binary])) and row.commutative:
                sides.sort()
            outputs.append(operator(binary, *(operator(u, outputs[i]) for i, u in sides)))
        return renamed(outputs[-1], starts)

    def vary(self, expression: Expression, rng: np.random.Generator) -> Expression:
        """At one node: change its operator, cut it out, wrap it, or join a new branch to it."""
        starts = dict(zip(expression.parameters, expression.starts, strict=True))
        nodes = [node for node in walk(expression.root) if node.op != "number"] or [X]
        node = nodes[rng.integers(len(nodes))]
        move = 0 if len(nodes) > _MAX_GROWN else int(rng.integers(4))

        def drawn(*operands: Node) -> Node:
            names = self.unary if len(operands) == 1 else self.binary
            return applied(names[rng.integers(len(names))], starts, *operands)

        if move == 0:
            new = node.args[rng.integers(len(node.args))] if node.args else X
        elif move == 1:
            new = drawn(*node.args or [X])
        else:
            new = drawn(node) if move == 2 else drawn(*[node, drawn(X)][:: rng.choice([1, -1])])

        def rebuilt(old: Node, args: list[Node]) -> Node:
            return new if old is node else apply(old.op, *args) if args else old

        try:
            return renamed(fold(expression.root, rebuilt), starts)
        except InputError:  # past the limits on a formula
            return expression


def renamed(root: Node, starts: dict[str, float]) -> Expression:
    """With its parameters numbered from the left."""
    used = [node for node in walk(root) if node.op == "parameter"]
    names = {node: f"beta{i if len(used) > 1 else ''}" for i, node in enumerate(used, 1)}
    root = substitute(root, {node: parameter(name) for node, name in names.items()})
    return Expression(root, {name: starts[node.name] for node, name in names.items()})
