"""The PPO policy proposes many functions, and a surrogate picks those worth a training.

It works in rounds. Each one refits the surrogate, judges new samples, mutations of the best and
the last round's runners-up, rewards the policy with that judgement, and queues a few picks.
"""

import json
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from actsearch.controller import surrogate
from actsearch.controller.behaviour import Behaviour, behaviour
from actsearch.controller.genome import Genome, mutate
from actsearch.controller.learner import Learner
from actsearch.controller.memory import Memory, Tried
from actsearch.controller.protocol import Brief, Observation, Proposal, State
from actsearch.space.expression import Expression

SAMPLES = 64  # from the policy, in a round
MUTANTS = 64
PARENTS = 24
CARRIED = 256
WARM_UP = 6  # results, before which the surrogate is not asked
OPTIMISM = 0.5  # spreads added to the surrogate's mean
EXPLORE_EVERY = 16  # picks; one of them goes to a promising function far from all that were tried
ALIKE = 0.08  # root mean square distance between the shapes of near-copies
FREE_COPIES = 5
CROWDING = 0.05  # taken off a candidate's worth for each further near-copy that was tried
ENTROPY_BONUS = 0.1


@dataclass
class _Ledger:
    tickets: int = 0
    rounds: int = 0
    queue: list[Genome] = field(default_factory=list)
    waiting: dict[str, Genome] = field(default_factory=dict)  # by ticket


class Guided:
    exhaustive = False

    def __init__(self, brief: Brief) -> None:
        self._brief, self._learner = brief, Learner(brief.space, brief.seed)
        self._ledger, self._memory, self._tried = _Ledger(), Memory(), Tried()
        self._carried = b"[]"

    def propose(self, count: int) -> list[Proposal]:
        ledger, proposals = self._ledger, []
        for ticket in range(ledger.tickets, ledger.tickets + count):
            ledger.queue = ledger.queue or self._round()
            ledger.waiting[str(ticket)] = genome = Genome(*ledger.queue.pop(0))
            proposals.append(Proposal(self._brief.space.build(genome.choices or []), ticket))
        ledger.tickets += count
        return proposals

    def observe(self, observation: Observation) -> None:
        genome = self._ledger.waiting.pop(str(observation.ticket), None)
        text = observation.expression.text
        key = self._behaviour(text).key
        self._memory.add(key, Genome(text, genome and genome[1]), observation)
        if not observation.cached:  # a trial of an earlier search may still join this one
            self._tried.add(key)

    def forget(self, ticket: int) -> None:
        self._ledger.waiting.pop(str(ticket), None)

    def _behaviour(self, function: str | Expression) -> Behaviour:
        return behaviour(function, self._brief.symmetric)

    def _round(self) -> list[Genome]:
        ledger, space = self._ledger, self._brief.space
        rng = np.random.default_rng([self._brief.seed, ledger.rounds])
        ledger.rounds += 1
        known, standing = self._memory.ranked()
        # Many workers are filled before the first result, when a wide choice is of no use.
        filling = 0 if known else len(ledger.waiting)
        played = self._learner.play(min(filling or SAMPLES, SAMPLES), rng)
        sampled = [Genome(expression.text, episode["choices"]) for expression, episode in played]
        offers = [(expression, g) for (expression, _), g in zip(played, sampled, strict=True)]
        if parents := list(islice((genome for genome in known if genome.choices), PARENTS)):
            offers += [mutate(space, parents[i], rng) for i in rng.choice(len(parents), MUTANTS)]
        offers += [(text, Genome(text, choices)) for text, choices in json.loads(self._carried)]
        described = [(self._behaviour(function), genome) for function, genome in offers]
        fresh = list({b.key: (b, g) for b, g in described if b.key not in self._tried}.values())
        if not fresh:
            return sampled  # the search loop takes over from a policy that only repeats itself

        tried = [self._behaviour(text) for text, _ in (*known, *ledger.waiting.values())]
        if len(known) < WARM_UP:
            worth = rng.random(len(fresh))
        else:
            features = np.stack([b.features for b in tried[: len(known)]])
            unknown = np.stack([b.features for b, _ in fresh])
            mean, spread = surrogate.predict(features, standing, unknown)
            worth = mean + OPTIMISM * spread
            by_key = {b.key: value for (b, _), value in zip(fresh, worth, strict=True)}
            rewards = np.array([by_key.get(b.key, 0.0) for b, _ in described[:SAMPLES]])
            advantages = (rewards - rewards.mean()) / (rewards.std() + 1e-6) / 4
            self._learner.improve([e for _, e in played], advantages.tolist(), 1, ENTROPY_BONUS)
        self._carried = json.dumps([fresh[i][1] for i in np.argsort(-worth)[:CARRIED]]).encode()
        return self._pick(fresh, worth, tried) or sampled

    def _pick(
        self, fresh: list[tuple[Behaviour, Genome]], worth: NDArray, tried: list[Behaviour]
    ) -> list[Genome]:
        """More at a time once a result changes little, and when many workers wait for them."""
        ledger, shapes = self._ledger, np.stack([b.shape for b, _ in fresh])
        count = min(64, 1 + len(self._memory) // 64 + len(ledger.waiting) // 2)

        def distances(others: list[Behaviour]) -> NDArray:
            stacked = np.reshape([b.shape for b in others], (-1, shapes.shape[1]))
            return cdist(shapes, stacked) / np.sqrt(shapes.shape[1])

        apart = distances(tried)
        copies, nearest = (apart < ALIKE).sum(1), apart.min(1, initial=1.0)
        promising = worth >= np.quantile(worth, 0.6)
        picks: list[Genome] = []
        left = np.ones(len(fresh), bool)
        while len(picks) < count and left.any():
            exploring = (ledger.tickets + len(picks) + 1) % EXPLORE_EVERY == 0
            merit = (
                nearest * promising
                if exploring
                else worth - CROWDING * (copies - FREE_COPIES).clip(0)
            )
            best = int(np.argmax(np.where(left, merit, -np.inf)))
            described, genome = fresh[best]
            left[best] = False
            self._tried.add(described.key)
            if not self._brief.screen(self._brief.space.build(genome.choices or [])):
                picks.append(genome)
                apart = distances([described])[:, 0]
                copies, nearest = copies + (apart < ALIKE), np.minimum(nearest, apart)
        return picks

    def state(self) -> State:
        return {
            "policy": self._learner.state(),
            "ledger": json.dumps(vars(self._ledger)).encode(),
            "memory": self._memory.state(),
            "carried": self._carried,
            **self._tried.state(),
        }

    def restore(self, state: State) -> None:
        self._learner.restore(state["policy"])
        self._ledger, self._carried = _Ledger(**json.loads(state["ledger"])), state["carried"]
        self._memory, self._tried = Memory(state["memory"]), Tried(state)
