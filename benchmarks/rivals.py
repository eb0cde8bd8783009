"""Other people's strategies, behind the controller protocol so that `replay` can run them."""

from functools import cache

import numpy as np
import optuna
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from actsearch.controller.protocol import Brief, Observation, Proposal, State
from actsearch.space.expression import Expression
from actsearch.space.grammar import Space
from actsearch.space.identity import FunctionIndex
from actsearch.space.lowering import evaluate
from actsearch.space.mirror import upright
from actsearch.space.screen import screen

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest(trial: optuna.Trial, space: Space) -> Expression:
    choices: list[int] = []
    for position in range(space.length):
        allowed = np.flatnonzero(space.mask(choices)).tolist()
        choices.append(trial.suggest_categorical(str(position), allowed))
    return space.build(choices)


class _Stateless:
    exhaustive = False

    def forget(self, ticket: int) -> None:
        pass

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        raise NotImplementedError


class TPE(_Stateless):
    """Optuna's default sampler over the components. A repeat is answered at no cost."""

    def __init__(self, brief: Brief) -> None:
        sampler = optuna.samplers.TPESampler(seed=brief.seed)
        self._space = brief.space
        self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def propose(self, count: int) -> list[Proposal]:
        trials = [self._study.ask() for _ in range(count)]
        return [Proposal(suggest(trial, self._space), trial.number) for trial in trials]

    def observe(self, observation: Observation) -> None:
        if observation.ticket is not None:
            self._study.tell(observation.ticket, observation.score or 0.0)


class Neighbours(_Stateless):
    """Of all functions, the one whose three nearest trained ones, by values, scored best."""

    def __init__(self, brief: Brief) -> None:
        self._functions, self._values = _described(brief.space)
        self._rng = np.random.default_rng(brief.seed)
        self._left = np.ones(len(self._functions), bool)
        self._scores: dict[int, float] = {}

    def propose(self, count: int) -> list[Proposal]:
        merit = self._rng.random(len(self._left))
        if len(self._scores) >= 10:
            apart = cdist(self._values, self._values[list(self._scores)])
            nearest = np.argsort(apart, axis=1)[:, :3]
            weights = 1 / (np.take_along_axis(apart, nearest, 1) + 1e-6)
            scores = np.array(list(self._scores.values()))[nearest]
            merit = (weights * scores).sum(1) / weights.sum(1)
        picks = np.argsort(np.where(self._left, -merit, np.inf))[:count].tolist()
        self._left[picks] = False
        return [Proposal(self._functions[pick], pick) for pick in picks]

    def observe(self, observation: Observation) -> None:
        if observation.ticket is not None:
            self._scores[observation.ticket] = observation.score or 0.0


@cache
def _described(space: Space) -> tuple[list[Expression], NDArray]:
    index, x = FunctionIndex(), np.linspace(-3, 3, 32)
    spellings = dict.fromkeys(space.build(space.spelling(i)) for i in range(space.size))
    functions = list(dict.fromkeys(index.add(upright(e)) for e in spellings if not screen(e)))
    return functions, np.asinh(np.nan_to_num([evaluate(f, x) for f in functions]))
