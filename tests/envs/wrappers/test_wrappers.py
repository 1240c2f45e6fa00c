import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

import rlrun
from rlrun.config.schema import check
from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError
from tests.envs.support import factory, group
from tests.support import TINY, assert_resumes_exactly, refused
from tests.toys import habits
from tests.toys.counters import Clock


def from_yaml(name, **arguments):
    entry = {"_target_": f"gymnasium.wrappers.{name}"} | arguments
    return check("env.wrappers", [entry], EnvFactory.__annotations__["wrappers"])


def test_frame_skip_sums_rewards_and_stops_at_the_end():
    env = factory(Clock, frame_skip=4, kwargs={"frames": 6}).make()
    env.reset(seed=0)
    assert env.step(1)[1:3] == (1 + 2 + 3 + 4, False)
    assert env.step(0)[1:3] == (5 + 6, True)
    assert env.unwrapped.actions == [1, 1, 1, 1, 0, 0]


def frames_of(env, seed):
    env.reset(seed=seed)
    for step in range(2000):
        env.step(step % 2)
    return np.reshape(env.unwrapped.actions, (2000, -1))


def test_a_sticky_action_lasts_one_frame_longer_as_often_as_asked():
    env = factory(Clock, frame_skip=3, frame_stickiness=0.25).make()
    frames = frames_of(env, 1)
    late = frames != (np.arange(2000) % 2)[:, None]
    assert late[:, 0].mean() == pytest.approx(0.25, abs=0.04)
    assert not late[:, 1:].any()
    assert not late[0].any()
    assert (frames_of(env, 2) != frames).any()
    assert (frames_of(env, 1) == frames).all()


def test_a_stack_holds_the_latest_frames_of_this_episode_oldest_first():
    envs = group(Clock, frame_stack=3, frame_skip=2)
    for _ in range(2):
        assert envs.reset(0, 0).tolist() == [0] * 6
        rows = [envs.step(np.ones((1, 1), np.float32), None).observation for _ in range(4)]
        assert [row[0, ::2].tolist() for row in rows] == [
            [0, 0, 2],
            [0, 2, 4],
            [2, 4, 6],
            [4, 6, 8],
        ]


def test_a_users_wrapper_can_keep_the_observations_of_a_reused_array():
    env = factory(habits.ReusesItsArray, wrappers=from_yaml("DelayObservation", delay=1)).make()
    env.reset(seed=0)
    assert [env.step([0.0])[0][0] for _ in range(3)] == [0, 1, 2]


@pytest.mark.parametrize(
    ("env", "name", "arguments", "observation_shape"),
    [
        (habits.Camera, "GrayscaleObservation", {}, (12, 16)),
        (habits.Camera, "ReshapeObservation", {"shape": [24, 8, 3]}, (24, 8, 3)),
        (habits.Camera, "DtypeObservation", {"dtype": "float32"}, (12, 16, 3)),
        (habits.Camera, "FlattenObservation", {}, (576,)),
        ("Pendulum-v1", "TimeAwareObservation", {}, (4,)),
        ("Pendulum-v1", "RescaleObservation", {"min_obs": [0, 0, 0], "max_obs": [1, 1, 2]}, (3,)),
        ("Pendulum-v1", "FrameStackObservation", {"stack_size": 2}, (2, 3)),
        ("Pendulum-v1", "MaxAndSkipObservation", {"skip": 2}, (3,)),
        ("Pendulum-v1", "DiscretizeObservation", {"bins": [2, 3, 4]}, ()),
        ("Pendulum-v1", "NormalizeObservation", {}, (3,)),
        ("Pendulum-v1", "ClipAction", {}, (3,)),
        ("Pendulum-v1", "StickyAction", {"repeat_action_probability": 0.5}, (3,)),
        ("Pendulum-v1", "ClipReward", {"min_reward": -1, "max_reward": 1}, (3,)),
        ("Pendulum-v1", "RecordEpisodeStatistics", {}, (3,)),
        (habits.Talks, "FilterObservation", {"filter_keys": ["place"]}, None),
    ],
)
def test_gymnasiums_wrappers_take_yaml(env, name, arguments, observation_shape):
    spaces = factory(env, wrappers=from_yaml(name, **arguments)).probe(previous_action=False)
    assert spaces.observation.space.shape == observation_shape


@pytest.mark.parametrize(
    ("name", "arguments", "space"),
    [
        ("RescaleAction", {"min_action": [0], "max_action": [5]}, Box(0, 5, (1,))),
        ("DiscretizeAction", {"bins": 5}, Discrete(5)),
    ],
)
def test_a_wrapper_can_change_the_actions(name, arguments, space):
    made = factory("Pendulum-v1", wrappers=from_yaml(name, **arguments))
    assert made.probe(previous_action=False).action.space == space


def test_a_wrapper_can_take_a_function():
    wrappers = from_yaml("TransformReward", func={"_target_": "numpy.negative", "_partial_": True})
    env = factory(Clock, wrappers=wrappers).make()
    env.reset()
    assert env.step(0)[1] == -1


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("ClipAction", {}, "Box"),
        ("DelayObservation", {}, "delay"),
        ("DelayObservation", {"dely": 1}, "dely"),
        ("StickyAction", {"repeat_action_probability": 2}, "probability"),
    ],
)
def test_a_wrapper_that_does_not_fit_is_named(name, arguments, message):
    with pytest.raises(InputError, match=rf"env.wrappers\[0] cannot be applied: .*{message}"):
        factory(Clock, wrappers=from_yaml(name, **arguments)).make()


def test_what_is_not_a_wrapper_is_refused():
    message = refused("env=cartpole", "env.wrappers=[builtins.repr]")
    assert "env.wrappers[0] must give a Gymnasium environment" in message


def test_a_run_with_every_kind_of_wrapper_resumes_exactly():
    run = assert_resumes_exactly(
        *("env=pendulum", "algo=trpo", *TINY, "env.max_episode_length=25", "env.frame_stack=2"),
        *("env.frame_skip=2", "env.frame_stickiness=0.3"),
        "env.wrappers=[gymnasium.wrappers.TimeAwareObservation,"
        "{_target_:gymnasium.wrappers.DelayObservation,delay:1}]",
    )
    assert rlrun.load_policy(run, trust=True).make_env().observation_space.shape == (2, 4)
