"""Environments that stand for slow simulators."""

import time

import gymnasium as gym
import numpy as np


class Free(gym.Env):
    """Costs next to nothing. Its spaces are HalfCheetah's size."""

    observation_space = gym.spaces.Box(-1, 1, (17,))
    action_space = gym.spaces.Box(-1, 1, (6,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation = self.np_random.uniform(-1, 1, 17).astype(np.float32)
        return self.observation, {}

    def step(self, action):
        return self.observation, float(action[0]), False, False, {}


class Burning(Free):
    def step(self, action):
        end = time.thread_time() + 0.001  # CPU time, so that two on one core gain nothing
        while time.thread_time() < end:
            pass
        return super().step(action)


class Sleeping(Free):
    def step(self, action):
        time.sleep(0.005)
        return super().step(action)
