"""Environments that show random observations, in every kind of space."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Strict(gym.Env):
    """Shows random members of one space, and fails on any action outside another.

    Episodes last from `shortest` to `longest` steps. With `masked`, it forbids some actions of a
    Discrete.
    """

    def __init__(self, observation_space, action_space, shortest=1, longest=9, masked=False):
        self.observation_space, self.action_space = observation_space, action_space
        self.shortest, self.longest, self.masked = shortest, longest, masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed % 2**31)
        self.left = int(self.np_random.integers(self.shortest, self.longest + 1))
        return self.observation_space.sample(), self.info()

    def step(self, action):
        assert self.action_space.contains(action), f"{action!r} is not in {self.action_space}"
        assert not self.masked or self.mask[action - self.action_space.start], "forbidden"
        self.left -= 1
        flat = spaces.flatten(self.action_space, action).astype(np.float64)
        reward = np.tanh(flat) @ np.linspace(-1, 2, len(flat)) + self.np_random.normal()
        return self.observation_space.sample(), reward, self.left == 0, False, self.info()

    def info(self):
        if not self.masked:
            return {}
        self.mask = (self.np_random.permutation(self.action_space.n) < 2).astype(np.int8)
        return {"action_mask": self.mask}


def varied(pixels=False, actions="masked", offset=0):
    """A `Strict` with a little of everything."""
    observation = spaces.Box(offset - 1, offset + 1, (3,))
    if pixels:
        observation = spaces.Dict(eye=spaces.Box(0, 255, (6, 6, 3), np.uint8), touch=observation)
    push, choose = spaces.Box(-2, 3, (2,)), spaces.Discrete(5, start=-1)
    kinds = {"masked": choose, "box": push, "mixed": spaces.Tuple([choose, push])}
    return Strict(observation, kinds[actions], masked=actions == "masked")


class Noise(Strict):
    """Episodes of 12 steps. It and its subclasses try every part of an exported policy."""

    observation_space = spaces.Box(995.0, 1005.0, (3,), np.float64)
    action_space = spaces.Box(np.float32([-2, 3, 0]), np.float32([2, 3.5, np.inf]))

    def __init__(self):
        super().__init__(self.observation_space, self.action_space, shortest=12, longest=12)


class Bounded(Noise):
    action_space = spaces.Box(np.float32([-2, 3]), np.float32([2, 3.5]))


class Pixels(Noise):
    observation_space = spaces.Box(0, 255, (10, 12, 3), np.uint8)
    action_space = spaces.Discrete(5, start=-2)


class PixelsToBox(Noise):
    observation_space = Pixels.observation_space


class Everything(Noise):
    observation_space = spaces.Dict(
        {
            "camera": spaces.Box(0, 255, (2, 7, 7, 3), np.uint8),
            "depth": spaces.Box(0.0, 9.0, (1, 6, 6)),
            "mission": spaces.Text(5),
            "pair": spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-5.0, 5.0, ())]),
            "dials": spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [-2, 0]]),
            "lamps": spaces.MultiBinary(3),
            "counts": spaces.Box(0, 1000, (2,), np.int32),
        }
    )
    action_space = spaces.Dict(
        {
            "gear": spaces.MultiDiscrete([3, 2], start=[1, -1]),
            "move": spaces.Box(-0.1, 0.1, (2, 2), np.float64),
            "rest": spaces.Tuple([spaces.MultiBinary(2), spaces.Box(0, 100, (1,), np.int16)]),
        }
    )

    def info(self):
        return {"action_mask": np.concatenate([self.np_random.permutation([1, 1, 0]), [1] * 6])}
