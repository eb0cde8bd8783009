import json
import random
from statistics import fmean

import pytest
import torch

from actsearch import parse
from actsearch.controller.learner import clipped_loss
from actsearch.controller.ppo import PPO
from actsearch.controller.protocol import Brief, Observation
from actsearch.records import Scored
from actsearch.space.grammar import UnitSpace
from actsearch.space.node import walk
from tests.fakes import InstantPool, run_search

BRIEF = Brief(UnitSpace(2))


def structure(formula):
    """A reward with known structure: how many of three ingredients the formula has."""
    present = {node.op for node in walk(parse(formula).root)}
    return len(present & {"tanh", "max", "erf"}) / 3


def late_quality(strategy, seed):
    """Through the real loop, with four workers that answer out of order."""
    noise = random.Random(seed)
    pool = InstantPool(lambda t: Scored(structure(t.formula) + noise.gauss(0, 0.05)), capacity=4)
    run_search(pool, 200, strategy, seed=seed, db=f"{strategy}{seed}.db")
    return fmean(map(structure, pool.formulas[-60:]))


def ppo_beats_random():
    return all(late_quality("ppo", s) > late_quality("random", s) + 0.25 for s in range(4))


def test_ppo_beats_random_sampling_on_every_seed():
    assert ppo_beats_random()


def test_without_its_update_it_does_not(monkeypatch):
    monkeypatch.setattr(PPO, "_update", lambda self, episodes: None)
    assert not ppo_beats_random()


@pytest.mark.parametrize(
    ("ratio", "advantage", "slope"),
    [(1.1, 1, -1.1), (1.5, 1, 0), (0.5, 1, -0.5), (0.9, -1, 0.9), (0.5, -1, 0), (1.5, -1, 1.5)],
)
def test_clipping_stops_only_moves_that_have_gone_far_enough(ratio, advantage, slope):
    log_prob = torch.tensor(ratio).log().requires_grad_()
    clipped_loss(log_prob, torch.tensor(0.0), torch.tensor(advantage), 0.2).backward()
    assert log_prob.grad.item() == pytest.approx(slope)


def teach(controller, count, score, cached=False):
    for _ in range(count):
        [p] = controller.propose(1)
        controller.observe(Observation(p.ticket, p.expression, score(p.expression.text), cached))
    return torch.nn.utils.parameters_to_vector(controller.learner.policy.parameters())


@pytest.mark.parametrize("score", [None, 0.5])
def test_the_policy_stays_finite_and_broad_when_all_diverge_or_tie(score):
    controller = PPO(BRIEF)
    assert teach(controller, 80, lambda _: score).isfinite().all()
    assert controller.updates == 10
    assert len({p.expression for p in controller.propose(50)}) > 45


def test_the_scale_of_scores_does_not_matter():
    as_accuracy = teach(PPO(BRIEF), 40, structure)
    as_loss = teach(PPO(BRIEF), 40, lambda text: -1e6 / (1 + structure(text)))
    assert torch.equal(as_accuracy, as_loss)


@pytest.fixture
def batches(monkeypatch):
    seen, update = [], PPO._update
    monkeypatch.setattr(PPO, "_update", lambda self, e: (seen.append(e), update(self, e)))
    return seen


def test_cached_rewards_neither_pace_nor_swamp_an_update(batches):
    controller = PPO(BRIEF)
    teach(controller, 100, structure, cached=True)
    assert controller.updates == 0
    teach(controller, 8, structure)
    assert [len(batch) for batch in batches] == [16]


def test_a_function_counts_once_in_an_update(batches):
    controller = PPO(BRIEF)
    for proposal in controller.propose(5):
        controller.observe(Observation(proposal.ticket, parse("relu"), 0.9, cached=True))
    teach(controller, 8, structure)
    assert len(batches[0]) == 9


@pytest.mark.parametrize(("updates", "used"), [(3, True), (9, False)])
def test_a_late_reward_keeps_its_sampling_probability_until_it_is_too_old(batches, updates, used):
    controller = PPO(BRIEF)
    [late] = controller.propose(1)
    teach(controller, 8 * updates, structure)
    controller.observe(Observation(late.ticket, late.expression, 123.0))
    teach(controller, 7, structure)
    found = [episode for episode in batches[-1] if episode["score"] == 123]
    assert len(found) == used
    if used:  # as under the uniform policy of the start
        assert sum(found[0]["log_probs"]) == pytest.approx(
            -torch.tensor(BRIEF.space.size).log().item()
        )
    assert json.loads(controller.state()["ledger"])["waiting"] == {}
