"""Environments that would disturb each other in one process, in a process each."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext

import numpy as np

from rlrun.envs.group import EnvGroup, Transition
from rlrun.envs.remote import Remote
from rlrun.envs.spaces import Spaces
from rlrun.types import Array, State, Task


class IsolatedEnvs:
    """Groups of one environment, each made in a process of its own."""

    def __init__(self, makers: Sequence[Callable[[], EnvGroup]], spaces: Spaces) -> None:
        self.spaces, self.size = spaces, len(makers)
        with ExitStack() as stack:
            self._groups = [stack.enter_context(closing(Remote(make))) for make in makers]
            for group in self._groups:
                group.answer()
            self._closing = stack.pop_all()

    def draw_task(self, seed: int, turn: int) -> Task:
        return self._groups[0].call("draw_task", seed, turn)

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        return self._groups[index].call("reset", 0, seed, task)

    def step(self, action: Array, active: Array | None) -> Transition:
        """They step side by side."""
        moving = range(self.size) if active is None else np.flatnonzero(active).tolist()
        for i in moving:
            self._groups[i].ask("step", action[i : i + 1], None)
        rows, reward = self.spaces.observation.empty(self.size), np.zeros(self.size)
        terminated, truncated = np.zeros(self.size, bool), np.zeros(self.size, bool)
        numbers: dict[str, Array] = {}
        for i in moving:
            *outcome, info = self._groups[i].answer()
            rows[i], reward[i], terminated[i], truncated[i] = (values[0] for values in outcome)
            for key, values in info.items():
                numbers.setdefault(key, np.full(self.size, np.nan, values.dtype))[i] = values[0]
        return Transition(rows, reward, terminated, truncated, numbers)

    def stepping(self) -> AbstractContextManager[object]:
        return nullcontext()

    def snapshot(self, index: int) -> State:
        return self._groups[index].call("snapshot", 0)

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        return self._groups[index].call("restore", 0, snapshot, in_episode=in_episode)

    def close(self) -> None:
        for group in self._groups:
            group.hang_up()  # so that they end side by side
        self._closing.close()
