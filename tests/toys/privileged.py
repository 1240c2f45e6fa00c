"""Environments with more to show than a policy should see, and with curricula."""

import gymnasium as gym
import numpy as np


class Watched(gym.Env):
    observation_space = gym.spaces.Dict(
        position=gym.spaces.Box(-np.inf, np.inf, (1,)),
        camera=gym.spaces.Box(0, 255, (8, 8, 3), np.uint8),
    )
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(-1, 1, 1)
        return self._observe(), {}

    def step(self, action):
        self.x = self.x + action
        return self._observe(), -abs(self.x[0]), False, self.np_random.random() < 0.2, {}

    def _observe(self):
        return {"position": self.x, "camera": self.np_random.integers(256, size=(8, 8, 3))}


class Told(gym.Env):
    """Pays the progress that it was last told. With `hidden`, it cannot be saved."""

    observation_space = action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def __init__(self, hidden=False):
        self.store = memoryview(bytearray(8)).cast("d") if hidden else [np.nan]
        self.noise = None

    def set_progress(self, fraction):
        self.store[0] = fraction

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.noise = iter(self.np_random.random(100))  # so that a resume must replay the episode
        self.t = self.total = 0
        return np.zeros(1), {}

    def step(self, action):
        self.t, self.total = self.t + 1, self.total + self.store[0] + next(self.noise)
        return np.array([self.total]), self.store[0], self.t == 25, False, {"told": self.store[0]}


class Parts(gym.Env):
    """Four steps, with a bonus at the second step of every other episode."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
    episode = -1

    def reset(self, *, seed=None, options=None):
        self.t, self.episode = 0, self.episode + 1
        return np.zeros(1), {}

    def step(self, action):
        self.t += 1
        info = {"reward": {"time": self.t, "deep": {"cost": -0.5}}, "task": {"distance": 2.0}}
        if self.t == 2 and self.episode % 2:
            info["reward"]["bonus"] = 10
        info["visits"] = {f"cell {i}": 1 for i in range(1000)}
        return np.zeros(1), 0.0, self.t == 4, False, info
