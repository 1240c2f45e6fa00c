"""Random walks, with all that can disturb a run. Tests copy this file, so it stands alone."""

import ctypes
import logging
import os
import random
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np


class Walk(gym.Env):
    """Shows (steps so far, position). The position depends on the seed and on every action."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, lengths=(7, 12, 30)):
        self.lengths = lengths

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.begin(), {}

    def begin(self):
        self.length = int(self.np_random.choice(self.lengths))
        self.t, self.x = 0, self.np_random.normal()
        return self.observe()

    def step(self, action):
        self.t += 1
        self.x += float(action[0]) + self.drift()
        return self.observe(), self.reward(), self.t == self.length, False, self.info()

    def observe(self):
        return np.array([self.t, self.x])

    def reward(self):
        return -abs(self.x)

    def drift(self):
        return 0.1 * self.np_random.normal()

    def info(self):
        return {}


class GlobalNoise(Walk):
    """Draws on the global generators of NumPy and Python."""

    def drift(self):
        return np.random.normal() + random.uniform(-1, 1)


class Unrepeatable(Walk):
    def drift(self):
        return np.random.default_rng().normal()


class Curriculum(Walk):
    """Drifts further after each `pace` episodes. A replay of one before the fifth matches."""

    episodes, pace = 0, 5

    def begin(self):
        self.episodes += 1
        return super().begin()

    def drift(self):
        return super().drift() + self.episodes // self.pace


class Drifts(Curriculum):
    pace = 1


class SavesItself(Drifts):
    def state_dict(self):
        return {"t": self.t, "x": self.x, "length": self.length, "episodes": self.episodes}

    def load_state_dict(self, state):
        vars(self).update(state)


class SavesItselfWithGlobalNoise(SavesItself, GlobalNoise):
    pass


class SavesAnObject(SavesItself):
    def state_dict(self):
        return {"where": Path()}


class Winner(Walk):
    """Reports `key` as true at step `at` of its episodes of 12 steps, and false at all others."""

    def __init__(self, key="success", at=1):
        super().__init__(lengths=(7, 12))
        self.key, self.at = key, at

    def info(self):
        return {self.key: self.length == 12 and self.t == self.at}


class Slow(Walk):
    def __init__(self, seconds, lengths=(7, 12, 30)):
        super().__init__(lengths)
        self.seconds = seconds

    def step(self, action):
        time.sleep(self.seconds)
        return super().step(action)


class Telltale(Walk):
    """Reports on the process that it is in."""

    def info(self):
        import threadpoolctl
        import torch

        logging.getLogger("rlrun.envs").warning("The floor is wet.")
        warnings.warn("The paint is wet.", stacklevel=1)
        pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
        Path("python-path").write_text(repr(os.environ.get("PYTHONPATH")))
        return {"pid": os.getpid(), "threads": max(torch.get_num_threads(), *pools)}

    def close(self):
        Path(f"closed-{os.getpid()}").touch()


def count_step():
    """1, 2, 3 and so on, afresh in each test and each worker, since no checkpoint can reach it.

    It stays at 0 in the process that tries out an environment for workers.
    """
    counts = vars(sys).setdefault("steps_by_test", Counter())
    counts[Path.cwd()] += "rlrun.envs.remote" not in sys.orig_argv
    return counts[Path.cwd()]


class Troubled(Walk):
    """Meets `trouble` at step `at` of its process, in the first `times` processes to get there.

    Each of those leaves a file trouble-N in `folder`, with its process id.
    """

    def __init__(self, trouble, at, times=1, folder=".", repeatable=True):
        super().__init__()
        self.trouble, self.at, self.times, self.folder = trouble, at, times, folder
        self.repeatable = repeatable

    def drift(self):
        if (
            self.trouble
            and count_step() == self.moment()
            and any(map(self.claim, range(self.times)))
        ):
            if self.trouble == "spoil":
                return np.nan
            getattr(self, self.trouble)()
        return super().drift() + (0 if self.repeatable else np.random.default_rng().normal())

    def moment(self):
        """If it strikes again and again, a worker that starts an epoch later meets it as soon."""
        again = self.times > 2 and Path(self.folder, "trouble-0").is_symlink()
        return self.at % 80 if again else self.at

    def claim(self, number):
        try:
            Path(self.folder, f"trouble-{number}").symlink_to(str(os.getpid()))
        except FileExistsError:
            return False
        return True

    def die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    def exit(self):
        sys.exit(3)

    def freeze(self):
        os.kill(os.getpid(), signal.SIGSTOP)

    def hang(self):
        """As a simulator does: in C, holding the interpreter's lock, with a program of its own."""
        child = subprocess.Popen(["sleep", "600"])
        Path(self.folder, f"child-{child.pid}").symlink_to(str(child.pid))
        while True:
            ctypes.PyDLL(None).sleep(600)

    def wait(self):
        """Until the test lets it go on."""
        while not Path(self.folder, "go").exists():
            time.sleep(0.02)

    def fail(self):
        raise ZeroDivisionError("the gearbox jammed")


class Homing(gym.Env):
    """Steer a noisy point to the origin, until a time limit of 9 to 29 steps."""

    action_space = gym.spaces.Box(-1, 1, (2,))
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, offset=0.0):
        self.offset = offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.left = self.np_random.normal(size=2), self.np_random.integers(9, 30)
        return self.observe(), {}

    def step(self, action):
        self.position = self.position + 0.2 * action + 0.05 * self.np_random.normal(size=2)
        self.left -= 1
        return self.observe(), -float(self.position @ self.position), False, self.left == 0, {}

    def observe(self):
        return (self.position + self.offset).astype(np.float32)


class Faulty(Homing):
    """Goes wrong at one step, counted over all its episodes."""

    def __init__(self, fault, at=37):
        super().__init__()
        self.fault, self.to_go = fault, at
        if fault == "exit_at_once":
            sys.exit(0)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.to_go -= 1
        if self.to_go == 0 and self.fault == "raise":
            raise ZeroDivisionError("the user's own fault")
        if self.to_go == 0 and self.fault == "exit":
            sys.exit(0)
        if self.to_go == 0 and self.fault == "reward":
            reward = np.inf
        if self.to_go == 0 and self.fault == "observation":
            observation[0] = np.nan
        return observation, reward, *rest
