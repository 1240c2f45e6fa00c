"""Tiny environments whose values and best actions are known exactly."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict


def env(name, **kwargs):
    """The command-line words that choose one of these."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return ["env=gym", f"env.id={__file__}:{name}", *arguments]


class Constant(gym.Env):
    """Pays `reward` whatever happens, for 5 steps. The first to reach step `nan_at` pays NaN."""

    observation_space = Box(-1, 1, (1,))

    def __init__(self, reward=1.0, terminates=False, nan_at=None, bound=1.0):
        self.action_space = Box(-float(bound), float(bound), (1,))
        self._reward, self._terminates, self._nan_at, self._life = reward, terminates, nan_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._step = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._step += 1
        self._life += 1
        reward = self._reward
        if self._life == self._nan_at and not Path("spoilt").exists():
            reward = np.nan
            Path("spoilt").touch()
        over = self._step == 5
        return np.zeros(1, np.float32), reward, over and self._terminates, over, {}


class Aim(gym.Env):
    """One step, which pays minus the distance from the action to a target of -1 or 1.

    An action that ignores the observation earns -1 at best.
    """

    action_space = Box(-2, 2, (1,))

    def __init__(self, shown_as="vector"):
        self._shown_as, image = shown_as, Box(0, 255, (6, 6, 1), np.uint8)
        self.observation_space = {
            "vector": Box(-1, 1, (1,)),
            "image": image,
            "dict": Dict(camera=image, side=gym.spaces.Discrete(2)),
        }[shown_as]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._side = int(self.np_random.integers(2))
        return self._observe(), {}

    def step(self, action):
        assert action in self.action_space
        return self._observe(), -abs(float(action[0]) - (2 * self._side - 1)), True, False, {}

    def _observe(self):
        image = np.zeros((6, 6, 1), np.uint8)
        if self._shown_as == "dict":
            return {"camera": image, "side": self._side}
        image[3 * self._side : 3 * self._side + 3] = 255
        return image if self._shown_as == "image" else np.float32([2 * self._side - 1])
