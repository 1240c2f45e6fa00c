"""A task for co-design, after Chen, He and Ciocarlie (2020), Hardware as policy."""

from typing import Any

import gymnasium as gym
import numpy as np
from scipy.special import expit

from rlrun.types import Array

MASS, STIFFNESS, GRAVITY = 0.2, 20.0, 9.8  # kg, N/m, m/s^2
TARGET = 0.2  # metres below the spring's own end
STEP = 0.01  # seconds, for which the acceleration is held
SEGMENTS, LONGEST_SEGMENT, MOST_FORCE = 50, 0.01, 5.0
BEST_LENGTH = TARGET - MASS * GRAVITY / STIFFNESS  # of the bar, which then needs no force


class MassSpring(gym.Env[Array, Array]):
    """A mass hangs from a spring, and a bar from the mass. Hold the bar's end still at the target.

    It observes the spring's stretch and speed. An action is a force, and then the lengths of the
    bar's segments.
    """

    def __init__(self) -> None:
        self._low, self._high = np.array([0.0, -2.0]), np.array([0.5, 2.0])
        self.observation_space = gym.spaces.Box(self._low, self._high, dtype=np.float64)
        low, high = [-MOST_FORCE] + [0] * SEGMENTS, [MOST_FORCE] + [LONGEST_SEGMENT] * SEGMENTS
        self._bounds = np.array([low, high], np.float32)
        self.action_space = gym.spaces.Box(*self._bounds)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._y, self._v = self.np_random.uniform(self._low, self._high).tolist()
        return np.array([self._y, self._v]), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        force, *segments = np.minimum(np.maximum(action, self._bounds[0]), self._bounds[1]).tolist()
        acceleration = (force + MASS * GRAVITY - STIFFNESS * self._y) / MASS
        y, v = self._y + (self._v + acceleration * STEP / 2) * STEP, self._v + acceleration * STEP
        self._y, self._v = y, v = min(max(y, 0.0), 0.5), min(max(v, -2.0), 2.0)
        length = sum(segments)
        error, effort = abs(y + length - TARGET) + 0.05 * abs(v), 2 * abs(force)
        # Far from the target it pays for the most force whatever it uses, so force is free there.
        unused = (2 * MOST_FORCE - effort) * float(expit(50 * (error - 0.08)))
        return np.array([y, v]), -error - effort - unused, False, False, {"bar_length": length}
