import numpy as np
import pytest

import rlrun
from rlrun.errors import InputError
from tests.envs.support import factory, group
from tests.support import TINY, assembled, column, refused, table, train
from tests.toys import counters, habits, toy

UNTIDY = [
    habits.ReusesItsArray,
    habits.ReusesItsRewardAndInfo,
    habits.SpoilsItsAction,
    habits.GivesLists,
    habits.GivesIntegers,
    habits.GivesNumpy,
    habits.GivesTensors,
    habits.OddInfo,
    habits.ForgetsSuper,
]


def episode(env, **keys):
    """Everything that a group gives in one episode, and what it shows once restored."""
    envs = group(env, **keys)
    actions = np.random.default_rng(0).uniform(-1, 1, (7, 1, 1)).astype(np.float32)
    first, steps = envs.reset(0, 5), []
    for action in actions:
        steps.append(envs.step(action, None))
        if steps[-1].terminated:
            break
    record = [(*step[:4], step.info["x"]) for step in steps]
    (heir := group(env, **keys)).restore(0, envs.snapshot(0))
    return first, record, heir.step(actions[0], None)[:4]


@pytest.mark.long
@pytest.mark.parametrize("keys", [{}, {"frame_stack": 3}, {"frame_skip": 2}], ids=str)
@pytest.mark.parametrize("env", UNTIDY)
def test_an_untidy_environment_gives_what_the_tidy_one_does(env, keys):
    np.testing.assert_equal(episode(env, **keys), episode(habits.Tidy, **keys))


def test_only_the_finite_numbers_of_info_are_logged():
    run = train(*toy(habits.OddInfo), "algo=trpo", *TINY)
    logged = [name for name in table(run)[0] if name.startswith("info/")]
    assert logged == ["info/nested/a", "info/x"]


def test_an_environment_with_no_time_limit_trains_and_can_be_given_one():
    assert not table(train(*toy(habits.Endless), "algo=trpo", *TINY), "episodes.csv")
    run = train(*toy(habits.Endless), "algo=trpo", *TINY, "env.max_episode_length=9")
    assert column(run, "length_mean") == [9, 9]


@pytest.mark.parametrize(
    ("env", "fault"),
    [
        (habits.OldReset, "reset must take seed and options"),
        (habits.ResetWithoutInfo, "reset must return 2 values"),
        (habits.OldStep, "step must return 5 values"),
        (habits.NoSpaces, "has no Gymnasium observation_space"),
        (habits.NotAnEnv, "is not a gymnasium.Env"),
        (habits.not_an_env, "does not give a gymnasium.Env"),
    ],
)
@pytest.mark.parametrize("keys", [{}, {"frame_stack": 2, "max_episode_length": 5}], ids=str)
def test_the_old_api_is_told_what_to_change(env, fault, keys):
    with pytest.raises(InputError, match=f"{fault}.*terminated, truncated, info"):
        group(env, **keys)


def test_the_old_api_is_bad_input():
    assert "step must return 5 values" in refused(*toy(habits.OldStep))


@pytest.mark.parametrize("reward", [None, [1.0, 2.0], "much"])
def test_a_reward_must_be_one_number(reward):
    with pytest.raises(InputError, match="reward must be one number"):
        group(counters.Pays, kwargs={"reward": reward})


@pytest.mark.parametrize(
    ("env", "kwargs", "message"),
    [
        ("Pendulum-v1", {"gg": 9.8}, "takes no env.kwargs.gg. Did you mean env.kwargs.g?"),
        ("Hopper-v5", {"healthy_rewrd": 1}, "Did you mean env.kwargs.healthy_reward?"),
        ("FrozenLake-v1", {"map_name": "9x9"}, "cannot be made with env.kwargs .*9x9"),
        ("rlrun/Point-v0", {"gaol": [1, 1]}, "Did you mean env.kwargs.goal?"),
        ("rlrun/Point-v0", {"goal": [1, 2, 3]}, r"env.kwargs.goal=\[1, 2, 3] is not allowed"),
        ("rlrun/Identity-v0", {"n": 0}, "env.kwargs.n=0 is not allowed.*greater than 0"),
        (counters.Pays, {}, "'reward'. Give it as env.kwargs.NAME=VALUE"),
        (habits.Tidy, {"speed": 2}, "takes no env.kwargs.speed"),
    ],
)
def test_wrong_arguments_are_named(env, kwargs, message):
    with pytest.raises(InputError, match=message):
        factory(env, kwargs=kwargs).make()


def test_arguments_reach_the_environment():
    run = train("env=pendulum", "algo=trpo", *TINY, "env.kwargs.g=3.5")
    assert rlrun.load_policy(run).make_env().unwrapped.g == 3.5


@pytest.mark.parametrize(
    ("keys", "steps"),
    [
        ({}, 200),
        ({"max_episode_length": 300}, 300),
        ({"frame_skip": 4}, 50),
        ({"frame_skip": 4, "max_episode_length": 60}, 60),
    ],
)
def test_the_horizon_counts_the_agents_steps_and_replaces_the_environments_own(keys, steps):
    env = factory("Pendulum-v1", **keys).make()
    env.reset(seed=0)
    assert [env.step([0.0])[3] for _ in range(steps)] == [False] * (steps - 1) + [True]


@pytest.mark.parametrize(
    ("scale", "expected"), [(1.0, [10, 20, 25, 30]), (10.0, [19, 20, 20.5, 30]), (None, [10] * 3)]
)
def test_action_scale_is_the_output_that_reaches_the_bound(scale, expected):
    envs = group(counters.Pays, 4, kwargs={"reward": 0}, action_scale=scale)
    for i in range(4):
        envs.reset(i, 0)
    result = envs.step(np.float32([[-1], [0], [0.5], [12]]), None)
    assert result.info["action"].tolist() == expected + [12] * (scale is None)


@pytest.mark.parametrize(
    ("keys", "learned"),
    [([], -50), (["env.reward_clip=2"], -2), (["env.reward_clip=2", "env.reward_scale=0.1"], -0.2)],
)
def test_learning_sees_clipped_and_scaled_rewards_and_the_log_raw_ones(keys, learned):
    given = [*toy(counters.Pays), "env.kwargs.reward=-50", "algo=trpo", *TINY, *keys]
    given.append("env.normalize_reward=false")
    with assembled(*given) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
        assert algorithm.rewards(batch.reward) == pytest.approx(learned)
    assert column(train(*given), "return_mean") == [-50, -50]


def test_stacked_images_are_stored_as_bytes():
    given = [*toy(habits.Camera), "env.frame_stack=4", "policy=cnn", *TINY]
    with assembled(*given) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
    for stored in (batch.observation, batch.next_observation):
        assert stored.dtype == np.uint8
        assert stored.nbytes == 96 * 4 * 12 * 16 * 3


def test_frames_stack_beside_a_key_that_cannot():
    envs = group(habits.Talks, frame_stack=3, observation_keys=["place"])
    assert envs.reset(0, 0).shape == (6,)


@pytest.mark.parametrize(("keys", "message"), [(None, "observation_keys"), (["plac"], "place")])
def test_stacking_does_not_hide_the_advice_about_keys(keys, message):
    with pytest.raises(InputError, match=message):
        group(habits.Talks, frame_stack=3, observation_keys=keys)
