"""RL2 adapts to tasks that it has not seen."""

import pytest

import rlrun
from tests.support import score, train

pytestmark = pytest.mark.slow


def test_it_explores_a_bandit_almost_as_well_as_can_be():
    """Random pulls earn 5.0, and the Bayes-optimal ones 6.66."""
    assert score("experiment=rl2_bandit", episodes=10_000)["trial_return_mean"] >= 6.4


def test_the_cheetah_runs_the_right_way_in_both_directions():
    policy = rlrun.load_policy(train("experiment=rl2_ppo_half_cheetah_dir"))
    for direction in (1.0, -1.0):
        speeds = [last_speed(policy, direction, trial) for trial in range(5)]
        print(f"SCORE direction {direction}: {speeds}")
        assert direction * sum(speeds) / len(speeds) > 0.5


def last_speed(policy, direction, trial):
    """In metres a second along x, over the last of a trial's four episodes."""
    env = policy.make_env()
    env.set_task(direction)
    policy.reset()
    for episode in range(4):
        (observation, _), done, speeds = env.reset(seed=4 * trial + episode), False, []
        while not done:
            observation, reward, _, done, info = env.step(policy.act(observation))
            policy.feed_back(reward, done)
            speeds.append(info["x_velocity"])
    return sum(speeds) / len(speeds)
