import gymnasium as gym
import numpy as np


class Docking(gym.Env):
    """Push a cart along a rail, and bring it to rest at position 0."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))  # position and velocity
    action_space = gym.spaces.Box(-1, 1, (1,))  # force

    def __init__(self, mass=1.0):
        self.mass = mass

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.velocity = self.np_random.uniform(-2, 2), 0.0
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.velocity = 0.9 * self.velocity + 0.2 * action[0] / self.mass
        self.position = np.clip(self.position + 0.1 * self.velocity, -3, 3)
        self.steps += 1
        reward = -abs(self.position)
        docked = abs(self.position) < 0.1 and abs(self.velocity) < 0.1
        timed_out = self.steps == 100
        return self.observe(), reward, docked, timed_out, {"is_success": docked}

    def observe(self):
        return np.array([self.position, self.velocity], np.float32)
