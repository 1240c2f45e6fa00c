"""Tasks for value-based learners: goals to relabel, and things to remember."""

import gymnasium as gym
import numpy as np


class Bits(gym.Env):
    """Flip one bit a step until they match the goal (Andrychowicz et al., 2017).

    Like many such environments, it has no `compute_terminated`.
    """

    def __init__(self, n=15):
        self.n, bits = n, gym.spaces.MultiBinary(n)
        keys = "observation", "achieved_goal", "desired_goal"
        self.observation_space = gym.spaces.Dict(dict.fromkeys(keys, bits))
        self.action_space = gym.spaces.Discrete(n)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.n), dtype=np.int8)
        self.t = 0
        return self._observe(), {}

    def step(self, action):
        self.bits[action] ^= 1
        self.t += 1
        reward = float(self.compute_reward(self.bits, self.goal, {}))
        return self._observe(), reward, reward == 0, self.t == self.n, {"is_success": reward == 0}

    def compute_reward(self, achieved, desired, info):
        return -(achieved != desired).any(axis=-1).astype(float)

    def _observe(self):
        bits = self.bits.copy()
        return {"observation": bits, "achieved_goal": bits, "desired_goal": self.goal.copy()}


class Trail(gym.Env):
    """Walks right whatever it is told, from 100 times its episode's number, towards a goal of -1.

    Reaching a goal ends an episode, and so does a fall at the sixth step of every other one.
    """

    place = gym.spaces.Box(-np.inf, np.inf, (1,))
    observation_space = gym.spaces.Dict(observation=place, achieved_goal=place, desired_goal=place)
    action_space = gym.spaces.Box(-1, 1, (1,))
    episode = -1

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = self.episode + 1, 0
        return self._observe(), {}

    def step(self, action):
        self.t += 1
        falls = self.t == 6 and self.episode % 2 == 1
        return self._observe(), -1.0, falls, self.t == 6, {}

    def compute_reward(self, achieved, desired, info):
        return -(achieved != desired).any(axis=-1).astype(float)

    def compute_terminated(self, achieved, desired, info):
        return bool(np.linalg.norm(achieved - desired) == 0)  # for one goal only

    def _observe(self):
        x = np.array([100.0 * self.episode + self.t])
        return {"observation": x, "achieved_goal": x, "desired_goal": np.array([-1.0])}


class Falling(gym.Env):
    """From pixels: move a paddle under a ball that drifts as it falls."""

    observation_space = gym.spaces.Box(0, 255, (10, 10), np.uint8)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.paddle = 0, 4
        self.column, self.drift = self.np_random.integers(10), self.np_random.integers(-1, 2)
        return self._draw(), {}

    def step(self, action):
        self.paddle = min(max(self.paddle + action - 1, 0), 9)
        self.drift *= 1 if 0 <= self.column + self.drift <= 9 else -1
        self.row, self.column = self.row + 1, self.column + self.drift
        over = self.row == 9
        return self._draw(), over * (1.0 if self.paddle == self.column else -1.0), over, False, {}

    def _draw(self):
        picture = np.zeros((10, 10), np.uint8)
        picture[9, self.paddle], picture[self.row, self.column] = 128, 255
        return picture


class NoVelocity(gym.ObservationWrapper):
    """CartPole or Pendulum, with only its positions."""

    def __init__(self, env):
        super().__init__(env)
        self.shown = [0, 2] if env.observation_space.shape == (4,) else [0, 1]
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))

    def observation(self, observation):
        return observation[self.shown]
