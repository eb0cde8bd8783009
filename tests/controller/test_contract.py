import random
from collections import Counter

import pytest
from gymnasium.utils.env_checker import check_env

from actsearch.controller.environment import SpellingEnv
from actsearch.controller.protocol import Brief, Observation
from actsearch.controller.strategies import STRATEGIES, create_controller
from actsearch.space.grammar import UnitSpace


def texts(proposals):
    return [proposal.expression.text for proposal in proposals]


def play(controller, rounds, seed):
    """Observe in a shuffled order, and return the proposals, of which some stay unanswered."""
    rng, seen = random.Random(seed), []
    for _ in range(rounds):
        seen += (batch := controller.propose(7))
        for proposal in rng.sample(batch, 6):
            score = rng.choice([None, rng.random()])
            controller.observe(Observation(proposal.ticket, proposal.expression, score))
    return seen


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_restored_controller_goes_on_as_the_original(strategy):
    original, restored = (create_controller(strategy, Brief(UnitSpace(2), 3)) for _ in range(2))
    play(original, 3, seed=0)
    restored.restore(original.state())
    assert texts(play(original, 5, seed=1)) == texts(play(restored, 5, seed=1))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_huge_space_starts_at_once(strategy):
    assert len(create_controller(strategy, Brief(UnitSpace(12), 0)).propose(5)) == 5


@pytest.mark.parametrize("strategy", ["exhaustive", "random"])
def test_enumerations_give_each_spelling_once_and_end(strategy):
    space = UnitSpace(1, ["sin", "cos", "exp", "abs", "x"], ["sub", "div", "gate"])
    controller = create_controller(strategy, Brief(space, 0))
    found = texts(controller.propose(50) + controller.propose(50))
    assert len(found) == len(set(found)) == 75
    assert controller.propose(1) == []


def test_random_is_uniform_and_seeded():
    space = UnitSpace(1, ["sin", "cos"], ["sub", "div"])
    firsts = Counter(
        texts(create_controller("random", Brief(space, s)).propose(1))[0] for s in range(800)
    )
    assert len(firsts) == 8
    assert 65 < min(firsts.values()) <= max(firsts.values()) < 135


@pytest.mark.parametrize("units", [1, 3])
def test_the_environment_passes_gymnasiums_checks(units):
    check_env(SpellingEnv(UnitSpace(units)), skip_render_check=True)


def test_an_episode_under_the_masks_ends_in_a_rewarded_expression():
    environment = SpellingEnv(UnitSpace(2), reward=lambda expression: len(expression.text))
    environment.action_space.seed(0)
    seen, _ = environment.reset()
    for step in range(8):
        action = environment.action_space.sample(mask=seen["action_mask"])
        seen, reward, done, _, info = environment.step(action)
        assert done == (step == 7)
    assert reward == len(info["expression"].text)
