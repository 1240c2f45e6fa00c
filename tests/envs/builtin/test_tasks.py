import copy
import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from tests.envs.support import factory
from tests.support import TINY, cli, train


def point(**kwargs):
    env = factory("rlrun/Point-v0", kwargs=kwargs).make()
    env.reset(seed=0)
    return env


@pytest.mark.filterwarnings("ignore:.*Box")
@pytest.mark.parametrize(
    "name", ["Point", "Identity", "Bandit", "HalfCheetahDir", "HalfCheetahVel", "MassSpring"]
)
def test_gymnasium_finds_no_fault(name):
    check_env(factory(f"rlrun/{name}-v0").make().unwrapped, skip_render_check=True)


def test_a_move_is_clipped_and_costs_the_distance_left():
    observation, reward, terminated, _, info = point(goal=[3, 4]).step([5, -0.05])
    assert observation == pytest.approx([0.1, -0.05, math.hypot(2.9, 4.05)])
    assert reward == pytest.approx(-math.hypot(2.9, 4.05))
    assert not terminated
    assert not info["success"]


@pytest.mark.parametrize("never_done", [False, True])
def test_reaching_the_goal_pays_the_bonus(never_done):
    env = point(goal=[0.3, 0], done_bonus=10, never_done=never_done)
    assert env.step([0.1, 0])[1:3] == (pytest.approx(-0.2), False)
    assert env.step([0.1, 0])[1:] == (pytest.approx(9.9), not never_done, False, {"success": True})


def test_the_walls_stop_the_point_and_time_runs_out():
    env = point()
    *_, before, last = (env.step([-1, -1]) for _ in range(100))
    assert last[0][:2].tolist() == [-5, -5]
    assert (before[3], last[3]) == (False, True)


def test_random_starts_fill_their_square():
    env = point(random_start=True)
    starts = [value for seed in range(200) for value in env.reset(seed=seed)[0][:2]]
    assert -4 <= min(starts) < -3.8
    assert 3.8 < max(starts) <= 4


@pytest.mark.parametrize(("error", "expected"), [(0, 100), (1, 0)])
def test_identitys_return_is_the_percentage_right(error, expected):
    env = factory("rlrun/Identity-v0").make()
    (shown, _), total, seen, truncated = env.reset(seed=0), 0, set(), False
    while not truncated:
        shown, reward, _, truncated, _ = env.step((shown + error) % 10)
        total += reward
        seen.add(shown)
    assert (total, seen) == (expected, set(range(10)))


def test_the_point_is_a_family_only_without_a_goal():
    assert not factory("rlrun/Point-v0").has_tasks
    env = point(goal=None)
    goals = [env.draw_task(np.random.default_rng(seed), False) for seed in range(200)]
    assert -2 <= np.min(goals) < -1.9 and 1.9 < np.max(goals) <= 2
    env.set_task([3, 4])
    assert env.reset()[0].tolist() == [0, 0, 5]


@pytest.mark.parametrize("name", ["Bandit", "HalfCheetahVel"])
def test_no_seed_gives_a_test_task_that_training_had(name):
    made = factory(f"rlrun/{name}-v0")
    training, testing = (
        {repr(env.task_of(seed)) for seed in range(50)}
        for env in (made.make(), made.testing().make())
    )
    assert len(training | testing) == 100


def test_an_arm_pays_as_often_as_its_chance():
    env = factory("rlrun/Bandit-v0", kwargs={"arms": 3, "pulls": 3000}).make()
    env.set_task([0.0, 0.3, 1.0])
    env.reset(seed=0)
    _, rewards, ends, _, infos = zip(*(env.step(pull % 3) for pull in range(3000)), strict=True)
    assert np.reshape(rewards, (-1, 3)).mean(axis=0) == pytest.approx([0, 0.3, 1], abs=0.05)
    assert ends.index(True) == 2999
    assert [info["regret"] for info in infos[:3]] == pytest.approx([1, 0.7, 0])


@pytest.mark.parametrize(
    ("name", "task", "gain"),
    [("Dir", 1.0, lambda v: v), ("Dir", -1.0, lambda v: -v), ("Vel", 0.3, lambda v: -abs(v - 0.3))],
)
def test_a_cheetah_family_moves_as_gymnasiums_does_and_pays_for_its_task(name, task, gain):
    env, plain = factory(f"rlrun/HalfCheetah{name}-v0").make(), gym.make("HalfCheetah-v5")
    env.set_task(task)
    env.reset(seed=0), plain.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-1, 1, (20, 6)):
        (observation, reward, *_), (expected, *_, info) = env.step(action), plain.step(action)
        assert observation.tolist() == [*expected, *plain.unwrapped.get_body_com("torso")]
        assert reward == pytest.approx(gain(info["x_velocity"]) - 0.05 * action @ action)


def test_the_two_directions_take_turns():
    tasks = factory("rlrun/HalfCheetahDir-v0").draw_tasks(np.random.default_rng(0), 6)
    assert tasks in ([1, -1] * 3, [-1, 1] * 3)


def test_a_cheetah_family_can_be_copied():
    env = factory("rlrun/HalfCheetahVel-v0", kwargs={"frame_skip": 2}).make().unwrapped
    assert copy.deepcopy(env).dt == env.dt == 0.02


def test_the_spring_moves_and_pays_as_five_short_steps_by_hand_do():
    env, rng = factory("rlrun/MassSpring-v0").make(), np.random.default_rng(0)
    (y, v), _ = env.reset(seed=0)
    for _ in range(200):
        force, segments = rng.uniform(-6, 6), rng.uniform(-0.004, 0.008, 50)
        observation, reward, *_ = env.step(np.array([force, *segments]))
        force, length = np.clip(force, -5, 5), segments.clip(0).sum()
        acceleration = (force + 0.2 * 9.8 - 20 * y) / 0.2
        for _ in range(5):
            y, v = y + v * 0.002 + acceleration * 0.002**2 / 2, v + acceleration * 0.002
        y, v = np.clip(y, 0, 0.5), np.clip(v, -2, 2)
        error, effort = abs(y + length - 0.2) + 0.05 * abs(v), 2 * abs(force)
        assert observation == pytest.approx([y, v])
        sigmoid = 1 / (1 + math.exp(-50 * (error - 0.08)))
        assert reward == pytest.approx(-error - effort - (10 - effort) * sigmoid)


@pytest.mark.parametrize("env", ["point", "identity", "bandit", "mass_spring"])
def test_a_built_in_task_needs_no_trust(env):
    assert cli("eval", train(f"env={env}", "algo=trpo", *TINY), "--episodes=1").status == 0
