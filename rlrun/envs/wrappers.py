"""The wrappers that Gymnasium does not have."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action for `skip` frames and sums the rewards.

    With probability `stickiness`, the first of those frames keeps the action before.
    """

    def __init__(self, env: gym.Env[Any, Any], skip: int, stickiness: float) -> None:
        super().__init__(env)
        self._skip, self._stickiness = skip, stickiness
        self._rng = np.random.default_rng()
        self._held: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])  # apart from the environment's stream
        self._held = None
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        sticks = self._held is not None and self._rng.random() < self._stickiness
        total: Any = 0.0
        for frame in range(self._skip):
            if frame > 0 or not sticks:
                self._held = action
            observation, reward, terminated, truncated, info = self.env.step(self._held)
            total = total + reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
