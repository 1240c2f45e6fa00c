"""A group of environments that step together: what the collector drives."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from rlrun.envs.info import Parcel, numbers_in
from rlrun.envs.profile import EnvProfile
from rlrun.envs.remote import Remote
from rlrun.envs.spaces import Spaces
from rlrun.envs.state.replayable import ReplayableEnv
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.types import Array, State, Task


class StepResult(NamedTuple):
    """What one step of B environments gave. The arrays are good until the next step."""

    observation: Array  # [B, D]
    reward: Array  # [B]
    terminated: Array  # [B]
    truncated: Array  # [B]
    info: Mapping[str, Array]  # each [B], NaN where there is no number


class Group(Protocol):
    """What the two kinds of group have in common."""

    spaces: Spaces
    size: int
    on_one_core: bool  # whether they step in turn, so that workers could speed them up

    def step(self, action: Array, active: Array | None) -> StepResult:
        """Apply actions [B, A]. Only the `active` [B] environments count, if that is given."""

    def stepping(self) -> AbstractContextManager[object]:
        """A context to hold over many steps in quick succession."""
        return nullcontext()

    def set_progress(self, fraction: float) -> None:
        """Tell any curriculum the share of the run's budget that is spent."""
        return

    def close(self) -> None: ...


class VecEnv(Group, Protocol):
    """Separate environments. Each is reset and saved alone, and holds still unless it is active."""

    def draw_task(self, seed: int, turn: int) -> Task:
        """The task of the run's episode number `turn`, which has this seed. None without any."""

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        """Start an episode in one environment, and return its first observation [D]."""

    def snapshot(self, index: int) -> State:
        """What `restore` needs to bring one environment, in any process, to where it is now."""

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        """Raises `NotRestored` if the episode is lost, or returns a doubt if it may not be exact.

        What the environment carries from one episode to the next is restored either way.
        """


@runtime_checkable
class Simulator(Group, Protocol):
    """Copies that all move at every step, begin their own episodes, and are saved as one."""

    @property
    def steps(self) -> int:
        """That it has taken."""

    def restart(self, seed: int) -> None:
        """Start an episode in every copy."""

    def beginnings(self) -> tuple[Array, Array]:
        """[B]: which copies are at the start of an episode, and which will be after one step."""

    def observe(self, which: Array) -> Array:
        """The present observations [N, D] of the copies with these indices."""

    def state_dict(self) -> State: ...

    def restore(self, state: State, *, in_episode: bool = True) -> None:
        """Raises `NotRestored` if the episodes are lost. What outlasts them is restored anyway."""


class SerialEnvs(VecEnv):
    on_one_core = True

    def __init__(
        self, envs: Iterable[Env], spaces: Spaces, profile: EnvProfile | None = None
    ) -> None:
        """Without `profile`, an environment's episodes are taken to be all that it has."""
        profile = profile or EnvProfile(saves="nothing")
        self.members = [ReplayableEnv(env, spaces, profile) for env in envs]
        self.spaces, self.size = spaces, len(self.members)
        refuse_one_object([member.env for member in self.members])

    def draw_task(self, seed: int, turn: int) -> Task:
        tasked = self.members[0].tasked
        return tasked.task_of(seed, turn) if tasked else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        row = self.spaces.observation.empty()
        self.members[index].reset(seed, row, task)
        return row

    def step(self, action: Array, active: Array | None) -> StepResult:
        rows, reward = self.spaces.observation.empty(self.size), np.zeros(self.size)
        terminated, truncated = np.zeros(self.size, bool), np.zeros(self.size, bool)
        numbers: dict[str, Array] = {}
        members = self.spaces.action.decode(action)
        for i in range(self.size) if active is None else np.flatnonzero(active).tolist():
            outcome = self.members[i].step(members[i], action[i], rows[i])
            reward[i], terminated[i], truncated[i], info = outcome
            for key, value in numbers_in(info) if info else ():
                if key not in numbers:
                    kind = object if isinstance(value, Parcel) else float
                    numbers[key] = np.full(self.size, np.nan, kind)
                try:  # noqa: SIM105  (`suppress` is slow, and this runs at every step)
                    numbers[key][i] = value
                except OverflowError:  # an integer that is a hash or a set of bits
                    pass
        return StepResult(rows, reward, terminated, truncated, numbers)

    def set_progress(self, fraction: float) -> None:
        for member in self.members:
            member.set_progress(fraction)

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


class SubprocessEnvs(VecEnv):
    """Groups of one environment, each made in a process of its own."""

    on_one_core = False

    def __init__(self, makers: Sequence[Callable[[], VecEnv]], spaces: Spaces) -> None:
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

    def step(self, action: Array, active: Array | None) -> StepResult:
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
        return StepResult(rows, reward, terminated, truncated, numbers)

    def set_progress(self, fraction: float) -> None:
        for group in self._groups:
            group.call("set_progress", fraction)

    def snapshot(self, index: int) -> State:
        return self._groups[index].call("snapshot", 0)

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        return self._groups[index].call("restore", 0, snapshot, in_episode=in_episode)

    def close(self) -> None:
        for group in self._groups:
            group.connection.close()  # so that they end side by side
        self._closing.close()
