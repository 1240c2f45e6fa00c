"""Environments as a user would write them, in a file of their own."""

import sys
from pathlib import Path

import gymnasium as gym
import numpy as np


class Walk(gym.Env):
    """Steer a noisy point to the origin, in episodes of 9 to 29 steps."""

    action_space = gym.spaces.Box(-1, 1, (2,))
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, offset=0.0):
        self.offset = offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.left = self.np_random.normal(size=2), self.np_random.integers(9, 30)
        return self.observe(), {}

    def step(self, action):
        self.position = self.position + 0.2 * action + 0.05 * self.noise()
        self.left -= 1
        return self.observe(), -float(self.position @ self.position), False, self.left == 0, {}

    def noise(self):
        return self.np_random.normal(size=2)

    def observe(self):
        return (self.position + self.offset).astype(np.float32)


class GlobalNoise(Walk):
    def noise(self):
        return np.random.normal(size=2)


class Curriculum(Walk):
    """Grows noisier from its fifth episode, so a replay of an earlier one matches."""

    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)

    def noise(self):
        return super().noise() * (1 + self.episodes // 5)


class SavesItself(Curriculum):
    def noise(self):
        return super().noise() + np.random.normal(size=2)

    def state_dict(self):
        return {"position": self.position, "left": self.left, "episodes": self.episodes}

    def load_state_dict(self, state):
        vars(self).update(state)


class SavesAnObject(SavesItself):
    def state_dict(self):
        return {"where": Path()}


class Faulty(Walk):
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


class Counting(gym.Env):
    """Episodes of `length` steps, each worth 1. From its 70th step, it reports a figure."""

    action_space = gym.spaces.Discrete(3, start=-1)
    observation_space = gym.spaces.Discrete(3, start=-1)

    def __init__(self, length=5, chatty=False, file=None):
        self.length, self.total = int(Path(file).read_text()) if file else length, 0
        if chatty:
            print("Loading assets")

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.count, self.total = self.count + 1, self.total + 1
        info = {"late": 2.5} if self.total >= 70 else {}
        return action, 1.0, self.count == self.length, False, info
