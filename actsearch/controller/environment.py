"""Spelling a function as a gymnasium environment: one component per step."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from actsearch.space.expression import Expression
from actsearch.space.grammar import Space

Step = dict[str, Any]


class SpellingEnv(gymnasium.Env[Step, int]):
    """An episode ends with the built `expression` in its info, or at an action that is masked.

    A search gives no `reward`: its episodes end at once, and their rewards are attached later.
    """

    def __init__(self, space: Space, reward: Callable[[Expression], float] | None = None) -> None:
        words = len(space.vocabulary)
        self.space, self.start_word = space, words
        self.action_space = spaces.Discrete(words)  # type: ignore[assignment]
        self.observation_space = spaces.Dict(
            previous=spaces.Discrete(words + 1),
            position=spaces.Discrete(space.length + 1),
            action_mask=spaces.MultiBinary(words),
        )
        self._reward = reward
        self._choices: list[int] = []

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[Step, dict]:
        super().reset(seed=seed)
        self._choices = []
        return self._observation(), {}

    def step(self, action: int) -> tuple[Step, float, bool, bool, dict]:
        if not self._mask()[action]:
            return self._observation(), 0.0, True, False, {"illegal": True}
        self._choices.append(int(action))
        if len(self._choices) < self.space.length:
            return self._observation(), 0.0, False, False, {}
        expression = self.space.build(self._choices)
        reward = self._reward(expression) if self._reward else 0.0
        return self._observation(), reward, True, False, {"expression": expression}

    def _mask(self) -> np.ndarray:
        if len(self._choices) == self.space.length:
            return np.zeros(self.start_word, np.int8)
        return self.space.mask(self._choices).astype(np.int8)

    def _observation(self) -> Step:
        return {
            "previous": np.int64(self._choices[-1] if self._choices else self.start_word),
            "position": np.int64(len(self._choices)),
            "action_mask": self._mask(),
        }
