"""Task families whose behaviour is known exactly."""

import os
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.toys.walks import count_step


class Shown(gym.Env):
    """Shows (its task, steps so far, position). Training tasks are below 1, and test tasks above.

    Step n of its three pays the task times n. The first process to take `dies_at` steps dies.
    """

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, dies_at=None):
        self.dies_at = dies_at

    def draw_task(self, rng, test):
        return {"level": np.array([rng.random() + test])}

    def set_task(self, task):
        self.level = task.pop("level").item()  # as careless as a user may be

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.x = 0, self.np_random.normal()
        return self.observe(), {}

    def step(self, action):
        if self.dies_at and count_step() == self.dies_at and not Path("died").exists():
            Path("died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        self.t, self.x = self.t + 1, self.x + float(action[0])
        return self.observe(), self.level * self.t, self.t == 3, False, {}

    def observe(self):
        return np.array([self.level, self.t, self.x])


class Saving(Shown):
    """Its own state leaves the task out."""

    def state_dict(self):
        return {"t": self.t, "x": self.x}

    def load_state_dict(self, state):
        vars(self).update(state)


class InTurn(Shown):
    def task_in_turn(self, turn, rng, test):
        return {"level": np.array([turn])}


class Practising(Shown):
    """Each step of the nth episode in a row of one task pays n. Only the second is a success."""

    level = None

    def set_task(self, task):
        before = self.level
        super().set_task(task)
        self.count = self.count + 1 if self.level == before else 1

    def step(self, action):
        observation, _, terminated, *_ = super().step(action)
        return observation, self.count, terminated, False, {"success": self.count == self.t == 2}


class Opaque(Shown):
    def draw_task(self, rng, test):
        return object()


class UnseededTasks(Shown):
    def draw_task(self, rng, test):
        return super().draw_task(np.random.default_rng(), test)


class Forgetful(Shown):
    def draw_task(self, rng, test):
        return None if test else super().draw_task(rng, test)


class Untested(Shown):
    def draw_task(self, rng):
        return 1


class Sides(gym.Env):
    """Pays minus the distance from the action to a hidden -1 or 1. Not knowing it earns -1."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(-1, 1, (1,))

    def draw_task(self, rng, test):
        return 2 * int(rng.integers(2)) - 1

    def set_task(self, task):
        self.side = task

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, -abs(float(action[0]) - self.side), False, False, {}


class Tipped(gym.Wrapper):
    """Makes a family of any environment: a task is what it adds to each reward."""

    def draw_task(self, rng, test):
        return 1000 * test + int(rng.integers(1, 10))

    def set_task(self, task):
        self.tip = task

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        return observation, reward + self.tip, *rest


class Tilted(gym.ActionWrapper):
    """Makes a family: a task is a factor on the actions."""

    def draw_task(self, rng, test):
        return rng.uniform(-1, 1)

    def set_task(self, task):
        self.factor = task

    def action(self, action):
        return self.factor * action
