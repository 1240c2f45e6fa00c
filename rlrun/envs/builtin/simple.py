"""Tiny tasks with a known optimum: a point, an echo and a bandit."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from pydantic import Field, FiniteFloat, PositiveInt, validate_call

from rlrun.types import Array

ARENA = 5.0  # the walls, on each axis
STARTS = 4.0  # how far out a random start may lie, on each axis
GOALS = 2.0  # and a drawn goal
STRIDE = 0.1  # the longest move, on each axis
REACH = STRIDE * math.sqrt(2)


class Point(gym.Env[Array, Array]):
    """A point in the plane. It sees [x, y, distance to the goal], and a step costs that distance.

    With no `goal` it is a task family, and a task is a goal.
    """

    @validate_call
    def __init__(
        self,
        *,
        goal: tuple[FiniteFloat, FiniteFloat] | None = (1.0, 1.0),
        random_start: bool = False,
        done_bonus: FiniteFloat = 0.0,
        never_done: bool = False,
    ) -> None:
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float32)
        self.action_space = gym.spaces.Box(-STRIDE, STRIDE, (2,), np.float32)
        self.goal, self._position = np.array(goal or (0.0, 0.0)), np.zeros(2)
        self._random_start, self._done_bonus = random_start, done_bonus
        self._never_done, self.has_tasks = never_done, goal is None

    def draw_task(self, rng: np.random.Generator, test: bool) -> list[float]:
        return rng.uniform(-GOALS, GOALS, 2).tolist()

    def set_task(self, task: Sequence[float]) -> None:
        self.goal = np.array(task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        random = self._random_start
        self._position = self.np_random.uniform(-STARTS, STARTS, 2) if random else np.zeros(2)
        return np.array([*self._position, self._distance()], np.float32), {}

    def step(self, action: Array) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        self._position = (self._position + np.clip(action, -STRIDE, STRIDE)).clip(-ARENA, ARENA)
        distance = self._distance()
        reached = distance < REACH
        observation = np.array([*self._position, distance], np.float32)
        reward = self._done_bonus * reached - distance
        return observation, reward, reached and not self._never_done, False, {"success": reached}

    def _distance(self) -> float:
        return math.dist(self._position, self.goal)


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


class Bandit(gym.Env[Array, Any]):
    """The smallest task family that needs exploring: which arm pays most often?

    A task is each arm's chance of paying 1. There is nothing to see, and so it shows 0.
    """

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
