"""Scripted experts, and tiny environments in which it is plain whether one is followed."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete


def expert(name):
    return f"algo.expert={__file__}:{name}"


def env(name, **kwargs):
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return ["env=gym", f"env.id={__file__}:{name}", *arguments]


class Line(gym.Env):
    """Five steps along a line. It pays `pay` times the position."""

    observation_space, action_space = Box(-9, 9, (1,)), Box(-1, 1, (1,))

    def __init__(self, pay=1.0):
        self._pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._position, self._steps = self.np_random.uniform(-1, 1, 1), 0
        return self._position, {}

    def step(self, action):
        self._position, self._steps = self._position + action, self._steps + 1
        return self._position, self._pay * self._position[0], False, self._steps == 5, {}


class Exit(gym.Env):
    """Shows the time. Action 1 leaves, and ten steps is the limit."""

    observation_space, action_space = Discrete(11), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self._steps = 0
        return 0, {}

    def step(self, action):
        self._steps += 1
        return self._steps, 0.0, action == 1, self._steps == 10, {}


class Recall(gym.Env):
    """Shows a cue and then nothing. Each of six steps pays 1 for repeating it."""

    observation_space, action_space = Discrete(3), Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._steps = int(self.np_random.integers(2)), 0
        return self._cue, {"answer": self._cue - 1}

    def step(self, action):
        self._steps += 1
        answer = self._cue - 1
        return 2, float(action == answer), self._steps == 6, False, {"answer": answer}


def half(observation):
    return [0.5]


def left(observation):
    return -1


def right(observation):
    return np.array([7.0])  # beyond the bound


def homewards(observation):
    return -observation / 2


def stay(observation):
    return 0


def leave(observation):
    return 1


def answer(observation, info):
    return info["answer"]


def greedy(observation, secret):
    return 0
