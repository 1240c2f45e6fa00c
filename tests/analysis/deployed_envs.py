"""Environments whose spaces try every part of an exported policy."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Noise(gym.Env):
    """Shows random members of its observation space, for 12 steps."""

    observation_space = spaces.Box(995.0, 1005.0, (3,), np.float64)
    action_space = spaces.Box(np.float32([-2, 3, 0]), np.float32([2, 3.5, np.inf]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.steps = 0
        return self.observation_space.sample(), self.info()

    def step(self, action):
        assert self.action_space.contains(action)
        self.steps += 1
        reward = self.np_random.normal()
        return self.observation_space.sample(), reward, self.steps == 12, False, self.info()

    def info(self):
        return {}


class Bounded(Noise):
    action_space = spaces.Box(np.float32([-2, 3]), np.float32([2, 3.5]))


class Pixels(Noise):
    observation_space = spaces.Box(0, 255, (10, 12, 3), np.uint8)
    action_space = spaces.Discrete(5, start=-2)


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
