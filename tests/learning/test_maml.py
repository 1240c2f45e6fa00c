"""MAML adapts to tasks that it has not seen."""

import numpy as np
import pytest

from rlrun.envs.builtin.simple import GOALS, Point
from tests.support import score

pytestmark = pytest.mark.slow


def straight_to_the_goal(goal):
    """The best return: no other move leaves the point nearer on either axis, at any step."""
    env, total, done = Point(goal=goal), 0.0, False
    observation, _ = env.reset()
    while not done:
        observation, reward, done, *_ = env.step(np.array(goal) - observation[:2])
        total += reward
    return total


@pytest.mark.parametrize("seed", range(3))
def test_one_step_closes_half_the_gap_to_the_optimum(seed):
    goals = np.random.default_rng(0).uniform(-GOALS, GOALS, (2000, 2))
    optimum = np.mean([straight_to_the_goal(goal.tolist()) for goal in goals])
    standing_still = -100 * np.linalg.norm(goals, axis=1).mean()
    result = score("experiment=maml_point", f"seed={seed}", episodes=200)
    before = max(result["pre_adaptation_return_mean"], standing_still)  # a bad start earns nothing
    print(f"SCORE optimum {optimum}, standing still {standing_still}")
    assert result["return_mean"] - before >= (optimum - before) / 2


def test_the_cheetah_runs_the_right_way_in_both_directions():
    """A step pays its speed the right way less a cost, so the speed is at least the mean reward."""
    result = score("experiment=maml_trpo_half_cheetah_dir", episodes=40)
    for way in ("forward", "backward"):
        assert result[f"task/{way}/return_mean"] / result["length_mean"] > 0.5
