import functools

import gymnasium as gym
import numpy as np
import pytest

from rlrun.envs.state import replayable
from rlrun.errors import NotRestored
from tests.envs.support import group
from tests.support import TINY, assert_resumes_exactly, cli, table, train
from tests.toys import habits, toy, walks


def play(envs, steps, seed):
    """Random steps, with a reset after each ending. Returns all that they gave."""
    rng, action, record = np.random.default_rng(seed), envs.spaces.action, []
    for _ in range(steps):
        row = [*rng.uniform(-1, 1, action.n_continuous), *map(rng.integers, action.categories)]
        record.append(result := envs.step(np.float32([row]), None))
        if result.terminated or result.truncated:
            record.append(envs.reset(0, int(rng.integers(1000))))
    return record


def save_and_restore(env, steps=18, **keys):
    """The doubt, if any, and whether the two then go on alike."""
    first, second = group(env, **keys), group(env, **keys)
    first.reset(0, 0)
    play(first, steps, seed=1)
    doubt = second.restore(0, first.snapshot(0))
    return doubt, repr_of(play(first, steps, seed=2)) == repr_of(play(second, steps, seed=2))


def repr_of(record):
    with np.printoptions(floatmode="unique"):
        return repr(record)


@pytest.mark.parametrize(
    ("env", "keys"),
    [
        (habits.Tidy, {}),
        (habits.ForgetsSuper, {}),
        (habits.SpoilsItsAction, {"frame_skip": 2, "frame_stickiness": 0.5}),
        (habits.ReusesItsArray, {"frame_stack": 3}),
        (habits.Camera, {}),
        (walks.Curriculum, {}),
        (walks.Drifts, {}),
        (habits.Tidy, {"wrappers": [gym.wrappers.NormalizeObservation, gym.Wrapper]}),
        (walks.SavesItself, {}),
        (walks.SavesItself, {"max_episode_length": 5}),
        ("CartPole-v1", {}),
        ("Acrobot-v1", {"max_episode_length": 7}),
        ("Blackjack-v1", {}),
        ("FrozenLake-v1", {}),
        ("Taxi", {"max_episode_length": 7}),
        ("Hopper-v5", {"batched": False, "max_episode_length": 7}),
        ("rlrun/Point-v0", {"kwargs": {"random_start": True}, "max_episode_length": 7}),
        ("rlrun/Identity-v0", {"max_episode_length": 7}),
    ],
)
def test_a_new_environment_goes_on_exactly(env, keys):
    assert save_and_restore(env, **keys) == (None, True)


@pytest.mark.parametrize("steps", [0, 7])
def test_an_episode_that_has_only_just_begun_goes_on(steps):
    assert save_and_restore(habits.Tidy, steps) == (None, True)


def test_a_replay_that_goes_elsewhere_is_noticed():
    first, second = group("CartPole-v1"), group("CartPole-v1")
    first.reset(0, 0)
    play(first, 5, seed=1)
    second.members[0].env.unwrapped.gravity = 1.6
    with pytest.raises(NotRestored, match="the same seed and actions gave another episode"):
        second.restore(0, first.snapshot(0))


def test_an_episode_too_long_to_replay_is_not_kept(monkeypatch):
    monkeypatch.setattr(replayable, "LONGEST_REPLAY", 10)
    envs = group("Pendulum-v1")
    envs.reset(0, 0)
    play(envs, 30, seed=0)
    assert envs.snapshot(0)["actions"].size == 10
    with pytest.raises(NotRestored, match="over 10 steps"):
        envs.restore(0, envs.snapshot(0))


def test_an_endless_episode_of_plain_data_needs_no_replay(monkeypatch):
    monkeypatch.setattr(replayable, "LONGEST_REPLAY", 10)
    assert save_and_restore(habits.Endless, steps=30) == (None, True)


def test_a_run_resumes_exactly_through_the_environments_own_state():
    assert_resumes_exactly(*toy(walks.SavesItself), "algo=trpo", *TINY)


def test_a_run_resumes_exactly_though_it_draws_from_a_global_generator():
    assert_resumes_exactly(*toy(walks.GlobalNoise), "algo=trpo", *TINY)


def test_a_run_that_cannot_resume_exactly_says_so_once_and_goes_on():
    run = train(*toy(walks.Unrepeatable), "algo=trpo", *TINY)
    result = cli(f"resume={run}", "n_epochs=3", "trust=true")
    assert result.status == 0
    assert result.err.count("Starting fresh episodes") == 1
    assert len(table(run)) == 3


box2d = functools.partial(save_and_restore, steps=400, max_episode_length=130)


@pytest.mark.suite
@pytest.mark.parametrize("env", ["LunarLander-v3", "LunarLanderContinuous-v3"])
def test_lunar_lander_goes_on_exactly(env):
    assert box2d(env) == (None, True)


@pytest.mark.suite
def test_bipedal_walker_starts_afresh_even_where_a_replay_would_seem_to_match():
    with pytest.raises(NotRestored, match="Box2D world outlives a reset"):
        box2d("BipedalWalker-v3", steps=131)
