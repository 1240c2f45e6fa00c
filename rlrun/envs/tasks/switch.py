"""Several environments as one task family."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from rlrun.envs.tasks.family import family_of
from rlrun.envs.wrappers import Env
from rlrun.types import Task


class Switch(gym.Wrapper[Any, Any, Any, Any]):
    """Wraps one of `members` at a time.

    A task is a member's index. For a member that is itself a family, it is that and its own task,
    without which each reset draws one.
    """

    def __init__(self, members: Mapping[str, Env], *, round_robin: bool) -> None:
        self._names, self._members = list(members), list(members.values())
        self._families = [family_of(member) for member in self._members]
        self._round_robin, self._index, self._undecided = round_robin, 0, True
        super().__init__(self._members[0])
        self.observation_space = _covering([member.observation_space for member in self._members])

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        return self._task(int(rng.integers(len(self._members))), rng, test)

    def task_in_turn(self, turn: int, rng: np.random.Generator, test: bool) -> Task:
        if self._round_robin or test:  # chance would leave some tasks out of an evaluation
            return self._task(turn % len(self._members), rng, test)
        return self.draw_task(rng, test)

    def _task(self, index: int, rng: np.random.Generator, test: bool) -> Task:
        family = self._families[index]
        return index if family is None else [index, family.draw_task(rng, test)]

    def set_task(self, task: Task) -> None:
        self._index, *own = task if isinstance(task, list | tuple) else [task]
        self.env = self._members[self._index]
        if own and (family := self._families[self._index]):
            family.set_task(*own)
        self._undecided = not own

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._undecided and (family := self._families[self._index]):
            family.set_task(family.draw_task(np.random.default_rng(seed), False))
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._labelled(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._labelled(info)

    def _labelled(self, info: Mapping[Any, Any]) -> dict[str, Any]:
        """The member's name takes the place of any that it gives its own tasks."""
        others = {key: value for key, value in info.items() if not str(key).startswith("task/")}
        return others | {"task": self._index, f"task/{self._names[self._index]}": True}

    def close(self) -> None:
        for member in self._members:
            member.close()


def _covering(spaces: list[Any]) -> gym.Space[Any]:
    """Boxes may differ in their bounds, and in their precision."""
    if not all(isinstance(space, gym.spaces.Box) for space in spaces):
        return spaces[0]
    low = np.min([space.low for space in spaces], axis=0)
    high = np.max([space.high for space in spaces], axis=0)
    return gym.spaces.Box(low, high, dtype=low.dtype.type)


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
