"""Task families: environments that can be set to any of many tasks."""

import copy
import functools
import inspect
from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from rlrun.envs.wrappers import Env, layers
from rlrun.errors import InputError
from rlrun.types import Task

LONGEST_ROUND = 1000  # of tasks that take turns


@runtime_checkable
class Family(Protocol):
    """An environment or a wrapper with these two methods. It may also have:

    - `has_tasks`, false if its arguments leave it only one task;
    - `task_in_turn(turn, rng, test)`, for tasks that take turns. `turn` counts a run's episodes.
    """

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        """A training task, or else a test task. It depends on nothing but the arguments."""

    def set_task(self, task: Task) -> None:
        """Called before each reset."""


def family_of(env: Env) -> Family | None:
    """The outermost among `env` and its wrappers."""
    families = (layer for layer in layers(env) if isinstance(layer, Family))
    return next((family for family in families if getattr(family, "has_tasks", True)), None)


class Tasked(gym.Wrapper[Any, Any, Any, Any]):
    """Gives each episode the task that its seed draws, unless `set_task` has chosen one."""

    def __init__(self, env: Env, family: Family, test: bool) -> None:
        super().__init__(env)
        self._family, self._test, self._chosen = family, test, False
        self.task: Task = None

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        return self._family.draw_task(rng, test)

    def set_task(self, task: Task) -> None:
        """Keep to `task` from the next reset on. None goes back to drawing them."""
        self._chosen = task is not None
        if self._chosen:
            self.apply(task)

    def draw(self, rng: np.random.Generator, turn: int | None = None) -> Task:
        in_turn = getattr(self._family, "task_in_turn", None)
        if in_turn and turn is not None:
            return in_turn(turn, rng, self._test)
        return self.draw_task(rng, self._test)

    def task_of(self, seed: int, turn: int | None = None) -> Task:
        # Apart from the streams of the environment, of `FrameSkip` and of the other set of tasks.
        return self.draw(np.random.default_rng([seed, 2 + self._test]), turn)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if not self._chosen:
            self.apply(self.draw(self.np_random) if seed is None else self.task_of(seed))
        return self.env.reset(seed=seed, options=options)

    def apply(self, task: Task) -> None:
        self.task = task
        self._family.set_task(copy.deepcopy(task))  # which the environment may change in place

    def test_period(self) -> int:
        """How many turns its test tasks take to come round, or 1 if they do not take turns."""
        if not (in_turn := getattr(self._family, "task_in_turn", None)):
            return 1

        @functools.cache
        def task(turn: int) -> str:
            return repr(in_turn(turn, np.random.default_rng(0), True))

        for period in range(1, LONGEST_ROUND + 1):
            if all(task(turn) == task(turn + period) for turn in range(period + 50)):
                return period
        return 1

    def check(self, name: str) -> None:
        """Refuse, before a run starts, what would break it or its resume later."""
        for method, count, wanted in (("draw_task", 2, "rng, test"), ("set_task", 1, "task")):
            try:
                inspect.signature(getattr(self._family, method)).bind(*[None] * count)
            except TypeError:
                raise InputError(f"{name}: {method} must take (self, {wanted}).") from None
        for test in (False, True):
            task, again = (self.draw_task(np.random.default_rng(0), test) for _ in range(2))
            if task is None or not _is_plain(task):
                raise InputError(
                    f"{name}: draw_task gave {task!r}, but a task must be numbers, strings or "
                    "NumPy arrays, in lists, tuples and dicts. For an object, give its index."
                )
            if repr(again) != repr(task):
                raise InputError(
                    f"{name}: draw_task gave two tasks for one state of its generator. Draw only "
                    "from its argument rng."
                )


def tasked_of(env: Env) -> Tasked | None:
    return next((layer for layer in layers(env) if isinstance(layer, Tasked)), None)


def with_tasks(env: Env, *, test: bool) -> Env:
    family = family_of(env)
    return env if family is None else Tasked(env, family, test)


def _is_plain(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biuf"
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str)
