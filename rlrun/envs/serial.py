"""The plain path: any Gymnasium environments, stepped one after another."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from rlrun.envs.findings import Findings
from rlrun.envs.group import Transition
from rlrun.envs.replayable import ReplayableEnv
from rlrun.envs.spaces import Spaces
from rlrun.envs.wrappers import Env, plain
from rlrun.errors import InputError
from rlrun.types import Array, Parcel, State, Task

_NUMBERS = (int, float, np.integer, np.floating, np.bool)


class SerialEnvs:
    def __init__(
        self, envs: Iterable[Env], spaces: Spaces, findings: Findings | None = None
    ) -> None:
        """Without `findings`, an environment's episodes are taken to be all that it has."""
        findings = findings or Findings(saves="nothing")
        self.members = [ReplayableEnv(env, spaces, findings) for env in envs]
        self.spaces, self.size = spaces, len(self.members)
        refuse_one_object([member.env for member in self.members])

    def draw_task(self, seed: int, turn: int) -> Task:
        tasked = self.members[0].tasked
        return tasked.task_of(seed, turn) if tasked else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        row = self.spaces.observation.empty()
        self.members[index].reset(seed, row, task)
        return row

    def step(self, action: Array, active: Array | None) -> Transition:
        rows, reward = self.spaces.observation.empty(self.size), np.zeros(self.size)
        terminated, truncated = np.zeros(self.size, bool), np.zeros(self.size, bool)
        numbers: dict[str, Array] = {}
        members = self.spaces.action.decode(action)
        for i in range(self.size) if active is None else np.flatnonzero(active).tolist():
            outcome = self.members[i].step(members[i], action[i], rows[i])
            reward[i], terminated[i], truncated[i], info = outcome
            for key, value in info.items():
                if not isinstance(value, _NUMBERS):
                    value = plain(value)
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
        return self.members[index].snapshot()

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        return self.members[index].restore(snapshot, in_episode=in_episode)

    def close(self) -> None:
        for member in reversed(self.members):  # each may take back what it did to the others
            member.env.close()


def refuse_one_object(envs: Sequence[Env]) -> None:
    if len({id(env.unwrapped) for env in envs}) < len(envs):
        raise InputError(
            "env.id gives the same object each time, so the run's environments would all step "
            "that one. Make a new environment in each call."
        )
