"""An expression with the means to change it a little."""

from typing import NamedTuple

import numpy as np

from actsearch.space.expression import Expression
from actsearch.space.grammar import Space
from actsearch.space.parser import parse

_TRIES = 32  # a change to a unit that nothing reads changes nothing


class Genome(NamedTuple):
    """Plain JSON values. A function that a user named may lie outside the space: no `choices`."""

    text: str
    choices: list[int] | None


def draw(space: Space, rng: np.random.Generator) -> tuple[Expression, Genome]:
    return spelled(space, _completed(space, [], [], rng))


def spelled(space: Space, choices: list[int]) -> tuple[Expression, Genome]:
    expression = space.build(choices)
    return expression, Genome(expression.text, choices)


def mutate(space: Space, parent: Genome, rng: np.random.Generator) -> tuple[Expression, Genome]:
    """Change one operator or rewire one input, so that a function of the space stays in it."""
    for _ in range(_TRIES):
        if parent.choices is None:
            expression = space.vary(parse(parent.text), rng)
            child = Genome(expression.text, None)
        else:
            place = int(rng.integers(space.length))
            head, tail = parent.choices[:place], parent.choices[place + 1 :]
            expression, child = spelled(space, _completed(space, head, [-1, *tail], rng))
        if child.text != parent.text:
            break
    return expression, child


def _completed(
    space: Space, head: list[int], wanted: list[int], rng: np.random.Generator
) -> list[int]:
    """Go on with the `wanted` choices where the masks allow them, and else with drawn ones."""
    choices = list(head)
    for choice in wanted + [-1] * (space.length - len(head) - len(wanted)):
        mask = space.mask(choices)
        if choice < 0 or not mask[choice]:
            allowed = np.flatnonzero(mask)
            choice = int(allowed[rng.integers(len(allowed))])
        choices.append(choice)
    return choices
