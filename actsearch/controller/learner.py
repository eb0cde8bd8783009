"""An RNN policy that spells functions, and its PPO update (Schulman et al., 2017)."""

import io
import logging
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from actsearch.controller.environment import SpellingEnv
from actsearch.controller.policy import Policy
from actsearch.space.expression import Expression
from actsearch.space.grammar import Space

LEARNING_RATE = 0.01
CLIP = 0.2
_ADAM: dict = {"lr": LEARNING_RATE, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0}
_ADAM |= {"amsgrad": False, "maximize": False}

_log = logging.getLogger(__name__)


class Episode(TypedDict):
    choices: list[int]
    log_probs: list[float]  # when they were sampled


def clipped_loss(
    log_prob: Tensor, sampled_log_prob: Tensor, advantage: Tensor, clip: float
) -> Tensor:
    ratio = (log_prob - sampled_log_prob).exp()
    # Multiply first: a negative advantage reverses which term is smaller.
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class Learner:
    def __init__(self, space: Space, seed: int) -> None:
        self.policy = Policy(len(space.vocabulary), space.length, seed)
        self._moments = {
            index: {"step": torch.zeros(()), "exp_avg": 0 * p.data, "exp_avg_sq": 0 * p.data}
            for index, p in enumerate(self.policy.parameters())
        }
        self._space = space
        self._environments: list[SpellingEnv] = []
        self._saved: bytes | None = None

    @torch.no_grad()
    def play(self, count: int, rng: np.random.Generator) -> list[tuple[Expression, Episode]]:
        while len(self._environments) < count:
            self._environments.append(SpellingEnv(self._space))
        environments, memory = self._environments[:count], None
        seen = [environment.reset()[0] for environment in environments]
        choices, log_probs = np.zeros((2, count, self._space.length))
        for position in range(self._space.length):
            previous = torch.tensor([int(step["previous"]) for step in seen])
            masks = torch.from_numpy(np.stack([step["action_mask"] for step in seen]) > 0)
            options, memory = self.policy(previous, position, masks, memory)
            picks = np.argmax(options.numpy() + rng.gumbel(size=options.shape), axis=1)
            choices[:, position], log_probs[:, position] = (
                picks,
                options.numpy()[range(count), picks],
            )
            results = [env.step(pick) for env, pick in zip(environments, picks, strict=True)]
            seen = [result[0] for result in results]
        played = zip(results, choices.astype(int).tolist(), log_probs.tolist(), strict=True)
        return [(last[-1]["expression"], Episode(choices=c, log_probs=p)) for last, c, p in played]

    def improve(
        self, episodes: Sequence[Episode], advantages: Sequence[float], epochs: int, bonus: float
    ) -> None:
        """`bonus` weighs the policy's entropy."""
        spellings = [episode["choices"] for episode in episodes]
        choices = torch.tensor(spellings)  # [batch, length]
        masks = torch.from_numpy(
            np.array([[self._space.mask(s[:i]) for i in range(len(s))] for s in spellings])
        )
        sampled = torch.tensor([episode["log_probs"] for episode in episodes])
        advantage = torch.tensor(advantages, dtype=torch.float32)[:, None]
        for _ in range(epochs):
            log_prob, entropy = self.policy.assess(choices, masks)
            loss = clipped_loss(log_prob, sampled, advantage, CLIP)
            self.policy.zero_grad()
            (loss - bonus * entropy.mean()).backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), 1.0)
            self._step()

        self._saved, shift = None, (log_prob - sampled).detach()
        _log.debug(
            "PPO update: entropy %.3f, KL %.4f, clipped %.2f",
            entropy.mean().item(),
            (shift.expm1() - shift).mean().item(),
            (shift.expm1().abs() > CLIP).float().mean().item(),
        )

    @torch.no_grad()
    def _step(self) -> None:
        """Adam as a function: the class imports torch's compiler, which takes seconds."""
        weights: list = list(self.policy.parameters())
        means, squares, steps = (
            [moments[name] for moments in self._moments.values()]
            for name in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(weights, [w.grad for w in weights], means, squares, [], steps, **_ADAM)

    def state(self) -> bytes:
        if self._saved is None:
            buffer = io.BytesIO()
            torch.save([self.policy.state_dict(), {"state": self._moments}], buffer)
            self._saved = buffer.getvalue()
        return self._saved

    def restore(self, state: bytes) -> None:
        policy, optimizer = torch.load(io.BytesIO(state), weights_only=True)
        self.policy.load_state_dict(policy)
        self._moments |= optimizer["state"]
        self._saved = state
