"""Telling the policy which task it is in."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlrun.envs.wrappers import Env


class OneHot(gym.Wrapper[Any, Any, Any, Any]):
    """Ends each observation with `info["task"]`, one of `count`, as a one-hot vector.

    A vector grows by those values. Any other observation becomes the pair of it and them.
    """

    def __init__(self, env: Env, count: int) -> None:
        super().__init__(env)
        own, code = env.observation_space, spaces.Box(0, 1, (count,), np.float32)
        self._count, self._joins = count, isinstance(own, spaces.Box) and len(own.shape) == 1
        pair = spaces.Tuple((own, code))
        self.observation_space = spaces.flatten_space(pair) if self._joins else pair

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._with_code(observation, info["task"]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._with_code(observation, info["task"]), reward, terminated, truncated, info

    def _with_code(self, observation: Any, task: int) -> Any:
        code = np.zeros(self._count, np.float32)
        code[task] = 1
        if self._joins:
            return np.append(observation, code).astype(self.observation_space.dtype)
        return observation, code
