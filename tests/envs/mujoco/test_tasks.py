"""The fast path is held to Gymnasium, step for step."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
import pytest

from rlrun.envs.mujoco.separate import SeparateCopies
from rlrun.envs.mujoco.tasks import TASKS
from rlrun.envs.mujoco.tuning import spinning_cores
from rlrun.envs.tasks.family import with_tasks
from rlrun.envs.vector import SerialEnvs
from rlrun.system import usable_cores
from tests.support import (
    TINY,
    assembled,
    assert_resumes_exactly,
    column,
    needs_batch,
    thinned,
    train,
)

SIZE, HORIZON = 3, 40
VARIANTS = [
    ("Swimmer-v5", "exclude_current_positions_from_observation:false,ctrl_cost_weight:0.3"),
    ("HalfCheetah-v5", "frame_skip:2,forward_reward_weight:2.0,reset_noise_scale:0.02"),
    ("Hopper-v5", "terminate_when_unhealthy:false,healthy_reward:3.0"),
    ("Hopper-v5", "healthy_state_range:[-1.0,1.0]"),
    ("Walker2d-v5", "healthy_z_range:[1.2,2.0],exclude_current_positions_from_observation:false"),
    ("Ant-v5", "include_cfrc_ext_in_observation:false,main_body:2,healthy_z_range:[0.5,0.9]"),
    ("Ant-v5", "main_body:torso,contact_force_range:[-5.0,5.0],contact_cost_weight:0.1"),
    ("Humanoid-v5", "include_cinert_in_observation:false,contact_cost_range:[0.0,0.001]"),
    ("InvertedPendulum-v5", "reset_noise_scale:0.1,frame_skip:1"),
    ("InvertedDoublePendulum-v5", "healthy_reward:2.0,reset_noise_scale:0.3"),
    ("rlrun/HalfCheetahVel-v0", "exclude_current_positions_from_observation:false,frame_skip:2"),
]


def group(env_id, *words):
    words = ("algo=nop", "env=gym", f"env.id={env_id}", "sampler.n_envs=1", *words)
    with assembled(*words) as (algorithm, _, env):
        return env.make_vector(SIZE, algorithm.policy.spaces), env


@pytest.mark.long
@needs_batch
@pytest.mark.parametrize(("env_id", "kwargs"), [*((name, "") for name in TASKS), *VARIANTS])
def test_a_batched_task_equals_gymnasium_across_resets(env_id, kwargs):
    envs, factory = group(env_id, f"env.kwargs={{{kwargs}}}", f"env.max_episode_length={HORIZON}")
    assert isinstance(envs, SeparateCopies)
    references = [gym.make(env_id, HORIZON, **factory.kwargs) for _ in range(SIZE)]
    references = [with_tasks(reference, test=False) for reference in references]
    rng, resets = np.random.default_rng(0), 0

    def reset(i):
        seed = int(rng.integers(1000))
        expected, _ = references[i].reset(seed=seed)
        np.testing.assert_array_equal(envs.reset(i, seed), expected.astype(np.float32))

    for i in range(SIZE):
        reset(i)
    for t in range(100):
        drawn = rng.normal(size=(SIZE, envs.spaces.action.size)).astype(np.float32)
        active = rng.random(SIZE) < 0.7 if t % 4 == 0 else None
        result = envs.step(drawn, active)
        ended = []
        for i, action in enumerate(envs.spaces.action.decode(drawn)):
            if active is not None and not active[i]:
                continue
            observation, reward, terminated, truncated, info = references[i].step(action)
            np.testing.assert_array_equal(result.observation[i], observation.astype(np.float32))
            assert result.reward[i] == pytest.approx(reward, rel=1e-9, abs=1e-9)
            assert (result.terminated[i], result.truncated[i]) == (terminated, truncated)
            numbers = {key: float(value) for key, value in info.items() if np.size(value) == 1}
            batched = {key: values[i] for key, values in result.info.items()}
            assert batched == pytest.approx(numbers, rel=1e-9, abs=1e-9)
            ended += [i] * bool(terminated or truncated)
        for i in ended:
            reset(i)
            resets += 1
    assert resets >= 2 * SIZE


@pytest.mark.parametrize(
    "word",
    [
        "env.batched=false",
        "env.kwargs.xml_file=hopper.xml",
        "env.frame_stack=2",
        "env.frame_skip=2",
        "env.wrappers=[gymnasium.wrappers.ClipAction]",
    ],
)
def test_what_the_batch_does_not_cover_goes_through_gymnasium(word):
    assert isinstance(group("Hopper-v5", word)[0], SerialEnvs)


@needs_batch
def test_the_profiler_is_off_only_while_a_batch_steps():
    envs, factory = group("Hopper-v5")
    env = factory.make().unwrapped

    def timed():
        env.reset(seed=0)
        env.step(np.zeros(3))
        return env.data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration > 0

    with envs.stepping():
        assert not timed()
    assert timed()


def test_training_gives_the_same_returns_on_either_path():
    words = ["algo=trpo", "env=hopper", *TINY, "batch_size=300"]
    batched, plain = train(*words), train(*words, "env.batched=false")
    assert column(batched, "return_mean") == pytest.approx(column(plain, "return_mean"))


@pytest.mark.long
@pytest.mark.parametrize("env_id", thinned(TASKS))
def test_a_batched_task_resumes_exactly(env_id):
    assert_resumes_exactly("algo=trpo", "env=gym", f"env.id={env_id}", *TINY, stop=1, end=2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has idle threads")
def test_the_threads_that_keep_cores_awake_end():
    def idle_threads():
        count = 0
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                count += os.sched_getscheduler(int(thread.name)) == os.SCHED_IDLE
        return count

    for _ in range(20):
        with spinning_cores(len(usable_cores())):
            assert idle_threads() <= 2 * len(usable_cores())
    deadline = time.monotonic() + 60
    while idle_threads() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not idle_threads()
