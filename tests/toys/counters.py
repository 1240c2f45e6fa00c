"""Environments whose rewards, lengths or frames can be counted in advance."""

import time
from pathlib import Path

import gymnasium as gym
import numpy as np


class Clock(gym.Env):
    """Shows the frame's number and the action that it got, and pays the frame's number."""

    observation_space = gym.spaces.Box(0, np.inf, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, frames=10**9):
        self.frames = frames

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.actions.append(action)
        frame = len(self.actions)
        return np.float32([frame, action]), frame, frame == self.frames, False, {}


class Pays(gym.Env):
    """Episodes of one step, which pay `reward` whatever is done, and report the action."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Box(10, 30, (1,), np.float32)

    def __init__(self, reward):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.reward, True, False, {"action": action}


class Counting(gym.Env):
    """Episodes of `length` steps, each worth 1. From its 70th step, it reports a metric."""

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
