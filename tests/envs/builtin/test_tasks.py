import math

import pytest
from gymnasium.utils.env_checker import check_env

from tests.envs.homemade import factory
from tests.support import TINY, cli, train


def point(**kwargs):
    env = factory("rlrun/Point-v0", kwargs=kwargs).make()
    env.reset(seed=0)
    return env


@pytest.mark.filterwarnings("ignore:.*Box")
@pytest.mark.parametrize("name", ["Point", "Identity"])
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


@pytest.mark.parametrize("env", ["point", "identity"])
def test_a_built_in_task_needs_no_trust(env):
    assert cli("eval", train(f"env={env}", "algo=trpo", *TINY), "--episodes=1").status == 0
