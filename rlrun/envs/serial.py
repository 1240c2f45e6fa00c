"""The plain path: any Gymnasium environments, stepped one after another."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.group import Transition
from rlrun.envs.replayable import ReplayableEnv
from rlrun.envs.spaces import Spaces
from rlrun.types import Array, Parcel, State, Task

_NUMBERS = (int, float, np.integer, np.floating, np.bool)


class SerialEnvs:
    def __init__(self, envs: Sequence[gym.Env[Any, Any]], spaces: Spaces) -> None:
        self.spaces, self.size = spaces, len(envs)
        self._envs = [ReplayableEnv(env, spaces) for env in envs]

    def draw_task(self, seed: int, turn: int) -> Task:
        tasked = self._envs[0].tasked
        return tasked.task_of(seed, turn) if tasked else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        row = self.spaces.observation.empty()
        self._envs[index].reset(seed, row, task)
        return row

    def step(self, action: Array, active: Array | None) -> Transition:
        rows, reward = self.spaces.observation.empty(self.size), np.zeros(self.size)
        terminated, truncated = np.zeros(self.size, bool), np.zeros(self.size, bool)
        numbers: dict[str, Array] = {}
        members = self.spaces.action.decode(action)
        for i in range(self.size) if active is None else np.flatnonzero(active).tolist():
            outcome = self._envs[i].step(members[i], action[i], rows[i])
            reward[i], terminated[i], truncated[i], info = outcome
            for key, value in info.items():
                if isinstance(value, np.ndarray) and value.size == 1:
                    value = value.item()
                if isinstance(value, _NUMBERS) and isinstance(key, str):
                    if key not in numbers:
                        numbers[key] = np.full(self.size, np.nan)
                    try:  # noqa: SIM105  (`suppress` is slow, and this runs at every step)
                        numbers[key][i] = value
                    except OverflowError:  # an integer that is a hash or a set of bits
                        pass
                elif isinstance(value, Parcel):
                    numbers.setdefault(key, np.full(self.size, np.nan, object))[i] = value
        return Transition(rows, reward, terminated, truncated, numbers)

    def stepping(self) -> AbstractContextManager[object]:
        return nullcontext()

    def snapshot(self, index: int) -> State:
        return self._envs[index].snapshot()

    def restore(self, index: int, snapshot: State) -> str | None:
        return self._envs[index].restore(snapshot)

    def close(self) -> None:
        for env in self._envs:
            env.env.close()
