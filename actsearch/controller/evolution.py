"""Regularised evolution (Real et al., 2019): the oldest member leaves, not the worst."""

import json
import math
from dataclasses import dataclass, field

import numpy as np

from actsearch.controller.genome import Genome, draw, mutate
from actsearch.controller.protocol import Brief, Observation, Proposal, State

POPULATION = 24
TOURNAMENT = 8


@dataclass
class _Ledger:
    tickets: int = 0
    population: list[tuple[Genome, float | None]] = field(default_factory=list)  # oldest first
    waiting: dict[str, Genome] = field(default_factory=dict)  # by ticket


class Evolution:
    exhaustive = False

    def __init__(self, brief: Brief) -> None:
        self._brief, self._ledger = brief, _Ledger()

    def propose(self, count: int) -> list[Proposal]:
        return [self._breed() for _ in range(count)]

    def _breed(self) -> Proposal:
        ledger, space, starts = self._ledger, self._brief.space, self._brief.starts
        ticket, ledger.tickets = ledger.tickets, ledger.tickets + 1
        rng = np.random.default_rng([self._brief.seed, ticket])
        if ticket < len(starts):
            expression, genome = starts[ticket], Genome(starts[ticket].text, None)
        elif len(ledger.population) >= POPULATION:
            rivals = [ledger.population[i] for i in rng.choice(POPULATION, TOURNAMENT, False)]
            parent, _ = max(rivals, key=lambda rival: -math.inf if rival[1] is None else rival[1])
            expression, genome = mutate(space, Genome(*parent), rng)
        elif starts:
            expression, genome = mutate(space, Genome(starts[ticket % len(starts)].text, None), rng)
        else:
            expression, genome = draw(space, rng)
        ledger.waiting[str(ticket)] = genome
        return Proposal(expression, ticket)

    def observe(self, observation: Observation) -> None:
        """Fitness is the score at the first stage, the only one that all members share."""
        ledger = self._ledger
        genome = ledger.waiting.pop(str(observation.ticket), None)
        if genome and not observation.cached and observation.stage == 0:
            ledger.population = [*ledger.population, (genome, observation.score)][-POPULATION:]

    def forget(self, ticket: int) -> None:
        self._ledger.waiting.pop(str(ticket), None)

    def state(self) -> State:
        return {"ledger": json.dumps(vars(self._ledger)).encode()}

    def restore(self, state: State) -> None:
        self._ledger = _Ledger(**json.loads(state["ledger"]))
