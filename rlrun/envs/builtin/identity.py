"""The smallest task that needs the observation: say the number that is shown."""

from typing import Any

import gymnasium as gym
from pydantic import PositiveInt, validate_call


class Identity(gym.Env[Any, Any]):
    """Shows one of `n` numbers at random, and pays 1 for echoing it."""

    @validate_call
    def __init__(self, *, n: PositiveInt = 10) -> None:
        self.observation_space = gym.spaces.Discrete(n)
        self.action_space = gym.spaces.Discrete(n)
        self._n, self._shown = n, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        return self._show(), {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        reward = float(action == self._shown)
        return self._show(), reward, False, False, {}

    def _show(self) -> int:
        self._shown = int(self.np_random.integers(self._n))
        return self._shown
