"""Count the functions of a space."""

import random
from collections import Counter
from dataclasses import dataclass

from actsearch.space.grammar import Space
from actsearch.space.identity import FunctionIndex
from actsearch.space.screen import screen

MAX_COUNTED = 50_000
SAMPLE = 1000


@dataclass(frozen=True)
class Census:
    spellings: int
    examined: int  # all the spellings, or a sample of a space too large to go through
    screened: dict[str, int]  # of those examined, by reason
    distinct: int | None  # different trainable functions; unknown from a sample


def census(space: Space) -> Census:
    whole = space.size <= MAX_COUNTED
    draw = random.Random(0).randrange
    indices = range(space.size) if whole else [draw(space.size) for _ in range(SAMPLE)]
    screened: Counter[str] = Counter()
    functions = FunctionIndex()
    for expression, count in Counter(space.build(space.spelling(i)) for i in indices).items():
        if reason := screen(expression):
            screened[reason] += count
        elif whole:
            functions.add(expression)
    return Census(space.size, len(indices), dict(screened), len(functions) if whole else None)
