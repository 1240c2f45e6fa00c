"""Small environments whose behaviour is known exactly. Workers load this file too."""

import ctypes
import logging
import os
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
        self.length = int(self.np_random.choice(self.lengths))
        self.t, self.x = 0, self.np_random.normal()
        return np.array([self.t, self.x]), {}

    def step(self, action):
        self.t += 1
        self.x += float(action[0]) + self.drift()
        return np.array([self.t, self.x]), -abs(self.x), self.t == self.length, False, self.info()

    def drift(self):
        return 0.1 * self.np_random.normal()

    def info(self):
        return {}


class Unseeded(Walk):
    """Draws on NumPy's global generator, but can save its state."""

    def drift(self):
        return np.random.normal()

    def state_dict(self):
        return {"t": self.t, "x": self.x, "length": self.length}

    def load_state_dict(self, state):
        vars(self).update(state)


class Winner(Walk):
    """Reports `key` as true at step `at` of its episodes of 12 steps, and false at all others."""

    def __init__(self, key="success", at=1):
        super().__init__(lengths=(7, 12))
        self.key, self.at = key, at

    def info(self):
        return {self.key: self.length == 12 and self.t == self.at}


class Unrepeatable(Walk):
    def drift(self):
        return np.random.default_rng().normal()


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
    counts[Path.cwd()] += not sys.argv[0].endswith("remote.py")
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
