"""Environments that draw themselves."""

import time

import gymnasium as gym
import numpy as np


class Fade(gym.Env):
    """Red rises by 10 a step. It draws on NumPy's global generator, even to render."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, render_mode=None, length=20, frame="image"):
        self.render_mode, self.length, self.frame = render_mode, length, frame

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.np_random.uniform(-1, 1, 2).astype(np.float32), {}

    def step(self, action):
        self.time += 1
        observation = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return observation, action + self.np_random.random(), self.time == self.length, False, {}

    def render(self):
        np.random.random()
        colour = np.uint8([10 * self.time % 256, 200, 40])
        return np.tile(colour, (45, 63, 1)) if self.frame == "image" else None  # of odd sides


class Dawdle(gym.Wrapper):
    """Keeps a run from racing through its epochs while a test waits for something else."""

    def step(self, action):
        time.sleep(0.01)
        return super().step(action)
