"""A NumPy simulator with the sizes of a legged robot: 48 observations and 12 actions."""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

JOINTS, HORIZON = 12, 1000


class Swarm(VectorEnv):
    """Coupled pendulums follow a target. It resets as rsl_rl expects, with no final observation."""

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012
    single_observation_space = gym.spaces.Box(-np.inf, np.inf, (4 * JOINTS,))
    single_action_space = gym.spaces.Box(-np.inf, np.inf, (JOINTS,))

    def __init__(self, num_envs: int) -> None:
        self.num_envs, self.t = num_envs, np.zeros(num_envs, np.int64)
        self.state = np.zeros((4, num_envs, JOINTS), np.float32)
        self.coupling = np.eye(JOINTS, k=1, dtype=np.float32) - np.eye(JOINTS, dtype=np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._begin(np.arange(self.num_envs))
        self.t = self.np_random.integers(HORIZON, size=self.num_envs)
        return np.hstack(self.state), {}

    def _begin(self, ids):
        self.state[:, ids] = self.np_random.uniform(-0.5, 0.5, (4, len(ids), JOINTS))
        self.t[ids] = 0

    def step(self, actions):
        angle, rate, target, last = self.state
        for _ in range(4):
            rate += 0.01 * (5 * actions.clip(-3, 3) - np.sin(angle) + angle @ self.coupling - rate)
            angle += 0.01 * rate
        last[:], self.t = actions, self.t + 1
        reward = np.exp(-np.square(angle - target).mean(axis=1))
        fallen, late = np.abs(angle).max(axis=1) > 2.5, self.t >= HORIZON
        self._begin(np.flatnonzero(fallen | late))
        return np.hstack(self.state), reward, fallen, late, {}
