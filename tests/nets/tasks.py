"""Small environments with a known optimum, for `env.id=FILE:Class`."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def task(name, **kwargs):
    """The words that choose one of these."""
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return ["env=gym", f"env.id={__file__}:{name}", *arguments]


class Cue(gym.Env):
    """Shows left or right once, and pays 1 for naming that side `delay` steps later."""

    action_space = spaces.Discrete(2)

    def __init__(self, delay=20, pixels=False):
        self.delay, self.pixels = delay, pixels
        picture = spaces.Box(0, 255, (6, 6, 1), np.uint8)
        self.observation_space = picture if pixels else spaces.Box(0, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.time = int(self.np_random.integers(2)), 0
        return self.observe(), {}

    def step(self, action):
        due = self.time == self.delay
        self.time += 1
        return self.observe(), float(due and action == self.side), due, False, {}

    def observe(self):
        first, due = self.time == 0, self.time == self.delay
        lamps = np.array([first and self.side == 0, due, first and self.side == 1])
        if self.pixels:
            lamps = 255 * np.tile(lamps.repeat(2), (6, 1))[..., None]
        return lamps.astype(self.observation_space.dtype)


class Quadrant(gym.Env):
    """Pays 1 for naming the quarter of a noisy picture in which a red square lies."""

    action_space = spaces.Discrete(4)

    def __init__(self, side):
        self.side = side
        self.observation_space = spaces.Box(0, 255, (side, side, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        half, size = self.side // 2, self.side // 5
        self.picture = self.np_random.integers(128, size=(self.side, self.side, 3), dtype=np.uint8)
        self.quarter = int(self.np_random.integers(4))
        corner = half * np.array(divmod(self.quarter, 2))
        top, left = corner + self.np_random.integers(half - size + 1, size=2)
        self.picture[top : top + size, left : left + size] = 255, 0, 0
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.quarter), True, False, {}


class Strict(gym.Env):
    """Shows random members of one space, and fails on any action outside another.

    Episodes last from 1 to `longest` steps. With `masked`, it forbids some of a Discrete's actions.
    """

    def __init__(self, observation_space, action_space, longest=9, masked=False):
        self.observation_space, self.action_space = observation_space, action_space
        self.longest, self.masked = longest, masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed % 2**31)
        self.left = int(self.np_random.integers(self.longest)) + 1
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
