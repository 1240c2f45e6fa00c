"""The HalfCheetah families of Finn et al. (2017), Model-agnostic meta-learning."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv

from rlrun.types import Array

DIRECTIONS = (1.0, -1.0)
FASTEST = 2.0  # metres a second


class _Family(HalfCheetahEnv):
    """Also observes where its torso is. It takes the arguments of HalfCheetah-v5."""

    def __init__(self, *, ctrl_cost_weight: float = 0.05, **kwargs: Any) -> None:
        super().__init__(ctrl_cost_weight=ctrl_cost_weight, **kwargs)
        gym.utils.EzPickle.__init__(self, ctrl_cost_weight=ctrl_cost_weight, **kwargs)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self._get_obs().shape, np.float64)
        self._target = 1.0

    def set_task(self, task: float) -> None:
        self._target = task

    def _get_obs(self) -> Array:
        return np.concatenate([super()._get_obs(), self.data.body("torso").xpos])


class HalfCheetahDir(_Family):
    """A task is the way to run: 1 or -1. There being two, the test tasks are the same."""

    def draw_task(self, rng: np.random.Generator, test: bool) -> float:
        return DIRECTIONS[rng.integers(2)]

    def task_in_turn(self, turn: int, rng: np.random.Generator, test: bool) -> float:
        """So that a batch, or an evaluation, has as many of each."""
        return DIRECTIONS[turn % 2]

    def _get_rew(self, x_velocity: float, action: Array) -> tuple[float, dict[str, Any]]:
        reward, info = super()._get_rew(self._target * x_velocity, action)
        backward = self._target < 0
        names = {"task/forward": not backward, "task/backward": backward}
        return reward, info | names | {"task": int(backward)}


class HalfCheetahVel(_Family):
    """A task is the speed to hold."""

    def draw_task(self, rng: np.random.Generator, test: bool) -> float:
        return rng.uniform(0, FASTEST)

    def _get_rew(self, x_velocity: float, action: Array) -> tuple[float, dict[str, Any]]:
        return super()._get_rew(-abs(x_velocity - self._target), action)
