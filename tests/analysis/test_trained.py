"""`rlrun.load_policy`, used as in a script."""

import numpy as np
import pytest
import torch

import rlrun
from rlrun.maths.seeds import Stream, derive_seed
from tests.run.helpers import small
from tests.support import evaluate, train


def play(policy, seed, **options):
    env, score, done = policy.make_env(), 0.0, False
    observation, _ = env.reset(seed=seed)
    policy.reset()
    while not done:
        action = policy(observation, **options)
        assert env.action_space.contains(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        score, done = score + reward, terminated or truncated
    return score


@pytest.mark.parametrize("words", [["policy=mlp"], ["policy=gru", "policy.previous_action=true"]])
def test_it_plays_from_raw_observations_as_evaluation_does(words):
    run = train(*small("env.kwargs.offset=1000", "policy.output_gain=1", *words))
    policy = rlrun.load_policy(str(run), trust=True)
    seed = derive_seed(derive_seed(0, Stream.EVALUATION), Stream.EPISODE, 0, 0)
    expected = evaluate(run, "--episodes=1")["return_mean"]
    assert [play(policy, seed), play(policy, seed)] == pytest.approx([expected] * 2, rel=1e-6)
    assert play(policy, seed, stochastic=True) != pytest.approx(expected)


def test_its_actions_belong_to_a_space_that_does_not_start_at_zero():
    policy = rlrun.load_policy(train(*small(env="Counting")), trust=True)
    assert {int(policy(-1, stochastic=True)) for _ in range(100)} == {-1, 0, 1}


def test_it_takes_the_checkpoint_asked_for():
    run = train(*small("checkpoint.every=1"))
    first, second, last = (
        rlrun.load_policy(run, checkpoint=which, trust=True)(np.ones(2)) for which in (1, 2, None)
    )
    assert (second == last).all()
    assert (first != last).any()


def test_training_and_loading_leave_the_callers_generators_alone():
    before = np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    rlrun.load_policy(train(*small(env="GlobalNoise")), trust=True)
    assert (np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()) == before
