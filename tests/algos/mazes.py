"""Places that random actions do not reach."""

import gymnasium as gym
import numpy as np


class Lock(gym.Env):
    """Pays 1 for 12 right digits in a row, of a code that the seed fixes. A wrong one starts over.

    Chance takes about 3^12 steps.
    """

    action_space = gym.spaces.Discrete(3)

    def __init__(self, shown_as="vector", seeded=True):
        self._image, self._seeded = shown_as == "image", seeded
        self._own = np.random.default_rng(0)
        shape, kind = ((24, 24, 3), np.uint8) if self._image else ((1,), np.float32)
        self.observation_space = gym.spaces.Box(0, 255, shape, kind)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code = (self.np_random if self._seeded else self._own).integers(3, size=12)
        self.right = 0
        return self._observe(), {}

    def step(self, action):
        self.right = self.right + 1 if action == self.code[self.right] else 0
        opened = self.right == 12
        return self._observe(), float(opened), opened, False, {}

    def _observe(self):
        if not self._image:
            return np.float32([self.right])
        image = np.zeros((24, 24, 3), np.uint8)
        image[: 2 * self.right] = 255
        return image


def digits_right(observation, env):
    return {"right": np.int64(env.unwrapped.right)}


def not_plain(observation):
    return object()


def lean(observation):
    return observation[2] > 0
