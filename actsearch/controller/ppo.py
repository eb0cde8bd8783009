"""The paper's controller: an RNN policy trained with PPO, here on rewards that arrive late."""

import io
import json
import logging
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from actsearch.controller.environment import SpellingEnv
from actsearch.controller.policy import Policy
from actsearch.controller.protocol import Observation, Proposal, State
from actsearch.space.grammar import Space

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tuning:
    batch: int = 8  # real trainings per update
    epochs: int = 4
    learning_rate: float = 0.01
    clip: float = 0.2
    entropy_bonus: float = 0.02
    baseline_decay: float = 0.9
    max_age: int = 8  # updates; an older episode says too little about today's policy
    window: int = 128  # recent scores, among which a score's rank is its reward


@dataclass
class _Ledger:
    """All that changes between updates, as plain JSON values.

    An episode has its `choices`, their `log_probs` when sampled, and the `updates` done by then.
    """

    tickets: int = 0
    updates: int = 0
    trainings: int = 0  # since the last update
    baseline: float | None = None
    scores: list[float] = field(default_factory=list)
    waiting: dict[str, dict] = field(default_factory=dict)  # episodes by ticket
    trained: dict[str, dict] = field(default_factory=dict)  # scored episodes by function
    cached: dict[str, dict] = field(default_factory=dict)


def clipped_loss(
    log_prob: Tensor, sampled_log_prob: Tensor, advantage: Tensor, clip: float
) -> Tensor:
    ratio = (log_prob - sampled_log_prob).exp()
    # Multiply first: a negative advantage reverses which term is smaller.
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO:
    exhaustive = False

    def __init__(self, space: Space, seed: int = 0, tuning: Tuning | None = None) -> None:
        self.tuning = tuning or Tuning()
        self.policy = Policy(len(space.vocabulary), space.length, seed)
        self._optimizer = torch.optim.Adam(self.policy.parameters(), self.tuning.learning_rate)
        self._environment = SpellingEnv(space)
        self._seed = seed
        self._ledger = _Ledger()
        self._saved_policy: bytes | None = None

    @property
    def updates(self) -> int:
        return self._ledger.updates

    def propose(self, count: int) -> list[Proposal]:
        return [self._play() for _ in range(count)]

    @torch.no_grad()
    def _play(self) -> Proposal:
        ledger = self._ledger
        ticket, ledger.tickets = ledger.tickets, ledger.tickets + 1
        rng = np.random.default_rng([self._seed, ticket])
        (seen, info), memory, done = self._environment.reset(), None, False
        choices, log_probs = [], []
        while not done:
            previous, mask = torch.tensor([seen["previous"]]), torch.tensor(seen["action_mask"] > 0)
            options, memory = self.policy(previous, int(seen["position"]), mask, memory)
            choice = int(np.argmax(options[0].numpy() + rng.gumbel(size=len(mask))))
            choices.append(choice)
            log_probs.append(options[0, choice].item())
            seen, _, done, _, info = self._environment.step(choice)
        episode = {"choices": choices, "log_probs": log_probs, "updates": ledger.updates}
        ledger.waiting[str(ticket)] = episode
        return Proposal(info["expression"], ticket)

    def forget(self, ticket: int) -> None:
        self._ledger.waiting.pop(str(ticket), None)

    def observe(self, observation: Observation) -> None:
        ledger, tuning, function = self._ledger, self.tuning, observation.expression.text
        episode = ledger.waiting.pop(str(observation.ticket), None)
        if episode and ledger.updates - episode["updates"] <= tuning.max_age:
            episode["score"] = observation.score
            if not observation.cached:
                ledger.trained[function] = episode
            elif len(ledger.cached) < tuning.batch:  # free rewards must not swamp the real ones
                ledger.cached.setdefault(function, episode)
        if observation.cached:
            return
        if observation.score is not None:
            ledger.scores = [*ledger.scores, observation.score][-tuning.window :]
        ledger.trainings += 1
        if ledger.trainings >= tuning.batch:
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

    def _update(self, episodes: list[dict]) -> None:
        ledger, tuning, space = self._ledger, self.tuning, self._environment.space
        rewards = [self._reward(episode["score"]) for episode in episodes]
        baseline = float(np.mean(rewards)) if ledger.baseline is None else ledger.baseline
        advantage = torch.tensor(rewards)[:, None] - baseline  # [batch, 1]
        for reward in rewards:
            baseline += (1 - tuning.baseline_decay) * (reward - baseline)

        spellings = [episode["choices"] for episode in episodes]
        choices = torch.tensor(spellings)  # [batch, length]
        masks = torch.tensor(
            np.array([[space.mask(s[:i]) for i in range(len(s))] for s in spellings])
        )
        sampled = torch.tensor([episode["log_probs"] for episode in episodes])
        for _ in range(tuning.epochs):
            log_prob, entropy = self.policy.assess(choices, masks)
            loss = clipped_loss(log_prob, sampled, advantage, tuning.clip)
            self._optimizer.zero_grad()
            (loss - tuning.entropy_bonus * entropy.mean()).backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), 1.0)
            self._optimizer.step()

        ledger.updates, ledger.baseline, self._saved_policy = ledger.updates + 1, baseline, None
        shift = (log_prob - sampled).detach()
        _log.debug(
            "PPO update %d: entropy %.3f, KL %.4f, clipped %.2f",
            ledger.updates,
            entropy.mean().item(),
            (shift.expm1() - shift).mean().item(),
            (shift.expm1().abs() > tuning.clip).float().mean().item(),
        )

    def state(self) -> State:
        if self._saved_policy is None:
            buffer = io.BytesIO()
            torch.save([self.policy.state_dict(), self._optimizer.state_dict()], buffer)
            self._saved_policy = buffer.getvalue()
        return {"policy": self._saved_policy, "ledger": json.dumps(vars(self._ledger)).encode()}

    def restore(self, state: State) -> None:
        policy, optimizer = torch.load(io.BytesIO(state["policy"]), weights_only=True)
        self.policy.load_state_dict(policy)
        self._optimizer.load_state_dict(optimizer)
        self._ledger, self._saved_policy = _Ledger(**json.loads(state["ledger"])), state["policy"]
