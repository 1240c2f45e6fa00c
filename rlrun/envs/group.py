"""A group of environments that step together: what the collector drives."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from rlrun.envs.spaces import Spaces
from rlrun.types import Array, State, Task


class Transition(NamedTuple):
    """What one step of B environments gave. The arrays are good until the next step."""

    observation: Array  # [B, D]
    reward: Array  # [B]
    terminated: Array  # [B]
    truncated: Array  # [B]
    info: Mapping[str, Array]  # each [B], NaN where there is no number


class NotRestored(Exception):
    """An environment could not be put back in its saved state. The message says why."""


class EnvGroup(Protocol):
    """Environments that never reset by themselves."""

    spaces: Spaces
    size: int

    def draw_task(self, seed: int, turn: int) -> Task:
        """The task of the run's episode number `turn`, which has this seed. None without any."""

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        """Start an episode in one environment, and return its first observation [D]."""

    def step(self, action: Array, active: Array | None) -> Transition:
        """Apply actions [B, A]. Only the `active` [B] environments move, if that is given."""

    def stepping(self) -> AbstractContextManager[object]:
        """A context to hold over many steps in quick succession."""

    def snapshot(self, index: int) -> State:
        """What `restore` needs to bring one environment, in any process, to where it is now."""

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        """Raises `NotRestored` if the episode is lost, or returns a doubt if it may not be exact.

        What the environment carries from one episode to the next is restored either way.
        """

    def close(self) -> None: ...
