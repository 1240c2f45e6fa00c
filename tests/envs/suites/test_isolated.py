import functools
import os
import signal
import subprocess
import sys

import gymnasium as gym
import numpy as np
import psutil
import pytest

from rlrun.envs.suites.factories import Isolated
from rlrun.errors import RunError

CARTPOLE = functools.partial(gym.make, "CartPole-v1")


@pytest.fixture
def env():
    with Isolated(CARTPOLE) as isolated:
        yield isolated
    assert not psutil.pid_exists(isolated.remote.process.pid)


def test_it_acts_as_the_environment_does_and_outlasts_the_runs_signals(env):
    plain = CARTPOLE()
    assert (env.observation_space, env.action_space) == (
        plain.observation_space,
        plain.action_space,
    )
    np.testing.assert_equal(env.reset(seed=3), plain.reset(seed=3))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
        os.kill(env.remote.process.pid, number)
        np.testing.assert_equal(env.step(1), plain.step(1))


def test_a_failure_shows_the_environments_own_traceback(env):
    env.reset(seed=0)
    with pytest.raises(RunError, match=r"(?s)cartpole\.py.*invalid"):
        env.step(7)


def test_a_killed_process_is_reported(env):
    env.remote.process.kill()
    with pytest.raises(RunError, match="ended with status -9"):
        env.reset()


def test_it_ends_when_its_parent_is_killed():
    script = """
import functools, os, gymnasium
from rlrun.envs.suites.factories import Isolated
env = Isolated(functools.partial(gymnasium.make, "CartPole-v1"))
os.kill(os.getpid(), 9)
"""
    # The child shares these pipes, so they close only once it too has ended.
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (-9, b"")
