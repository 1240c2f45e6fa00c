"""The smallest task family that needs exploring: which arm pays most often?"""

from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field, PositiveInt, validate_call

from rlrun.types import Array


class Bandit(gym.Env[Array, Any]):
    """A task is each arm's chance of paying 1. There is nothing to see, and so it shows 0."""

    @validate_call
    def __init__(
        self, *, arms: Annotated[int, Field(ge=2, le=10_000)] = 5, pulls: PositiveInt = 1
    ) -> None:
        self.observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
        self.action_space = gym.spaces.Discrete(arms)
        self._chances: Sequence[float] = [0.5] * arms
        self._pulls = self._left = pulls

    def draw_task(self, rng: np.random.Generator, test: bool) -> list[float]:
        return rng.random(len(self._chances)).tolist()

    def set_task(self, task: Sequence[float]) -> None:
        self._chances = task

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._left = self._pulls
        return np.zeros(1, np.float32), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        chance = self._chances[action]
        self._left -= 1
        reward, regret = float(self.np_random.random() < chance), max(self._chances) - chance
        return np.zeros(1, np.float32), reward, self._left == 0, False, {"regret": regret}
