"""The paper's controller: an RNN policy trained with PPO, here on rewards that arrive late."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from actsearch.controller.learner import Learner
from actsearch.controller.protocol import Brief, Observation, Proposal, State

BATCH = 8  # real trainings per update
EPOCHS = 4
ENTROPY_BONUS = 0.02
BASELINE_DECAY = 0.9
MAX_AGE = 8  # updates; an older episode says too little about today's policy
WINDOW = 128  # recent scores, among which a score's rank is its reward


@dataclass
class _Ledger:
    """All that changes between updates, as plain JSON values.

    An episode also holds the `updates` done when it was played, and later its `score`.
    """

    tickets: int = 0
    updates: int = 0
    trainings: int = 0  # since the last update
    baseline: float | None = None
    scores: list[float] = field(default_factory=list)
    waiting: dict[str, Any] = field(default_factory=dict)  # episodes by ticket
    trained: dict[str, Any] = field(default_factory=dict)  # scored episodes by function
    cached: dict[str, Any] = field(default_factory=dict)


class PPO:
    exhaustive = False

    def __init__(self, brief: Brief) -> None:
        self.learner = Learner(brief.space, brief.seed)
        self._seed = brief.seed
        self._ledger = _Ledger()

    @property
    def updates(self) -> int:
        return self._ledger.updates

    def propose(self, count: int) -> list[Proposal]:
        return [self._play() for _ in range(count)]

    def _play(self) -> Proposal:
        ledger = self._ledger
        ticket, ledger.tickets = ledger.tickets, ledger.tickets + 1
        [(expression, episode)] = self.learner.play(1, np.random.default_rng([self._seed, ticket]))
        ledger.waiting[str(ticket)] = {**episode, "updates": ledger.updates}
        return Proposal(expression, ticket)

    def forget(self, ticket: int) -> None:
        self._ledger.waiting.pop(str(ticket), None)

    def observe(self, observation: Observation) -> None:
        if observation.stage:  # only the first is shared by all proposals
            return
        ledger, function = self._ledger, observation.expression.text
        episode = ledger.waiting.pop(str(observation.ticket), None)
        if episode and ledger.updates - episode["updates"] <= MAX_AGE:
            episode["score"] = observation.score
            if not observation.cached:
                ledger.trained[function] = episode
            elif len(ledger.cached) < BATCH:  # free rewards must not swamp the real ones
                ledger.cached.setdefault(function, episode)
        if observation.cached:
            return
        if observation.score is not None:
            ledger.scores = [*ledger.scores, observation.score][-WINDOW:]
        ledger.trainings += 1
        if ledger.trainings >= BATCH:
            if episodes := list((ledger.cached | ledger.trained).values()):
                self._update(episodes)
            ledger.trainings, ledger.trained, ledger.cached = 0, {}, {}

    def _reward(self, score: float | None) -> float:
        """A rank in (0, 1), so that no scale or outlier of the metric matters; 0 for no score."""
        if score is None:
            return 0.0
        recent = np.array(self._ledger.scores)
        return float(
            ((recent < score).sum() + (recent == score).sum() / 2 + 0.5) / (len(recent) + 1)
        )

    def _update(self, episodes: list[Any]) -> None:
        ledger = self._ledger
        rewards = [self._reward(episode["score"]) for episode in episodes]
        baseline = float(np.mean(rewards)) if ledger.baseline is None else ledger.baseline
        advantages = [reward - baseline for reward in rewards]
        self.learner.improve(episodes, advantages, EPOCHS, ENTROPY_BONUS)
        for reward in rewards:
            baseline += (1 - BASELINE_DECAY) * (reward - baseline)
        ledger.updates, ledger.baseline = ledger.updates + 1, baseline

    def state(self) -> State:
        return {"policy": self.learner.state(), "ledger": json.dumps(vars(self._ledger)).encode()}

    def restore(self, state: State) -> None:
        self.learner.restore(state["policy"])
        self._ledger = _Ledger(**json.loads(state["ledger"]))
