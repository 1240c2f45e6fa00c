"""The types that every layer shares."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Annotated, Any, Protocol

import numpy as np
import numpy.typing as npt
from pydantic import Field

Array = npt.NDArray[Any]
Metrics = dict[str, float]
State = dict[str, Any]  # plain data, arrays and tensors only
Task = Any  # one of a family's tasks: plain data and arrays. None stands for "not chosen"

Fraction = Annotated[float, Field(ge=0, le=1)]
AtLeastOne = Annotated[float, Field(ge=1)]
Width = Annotated[int, Field(ge=1, le=16_384)]  # units in a layer


class Stateful(Protocol):
    """A part of a run. A checkpoint is a named dictionary of their states."""

    def state_dict(self) -> State: ...

    def load_state_dict(self, state: State, /) -> Any: ...


@dataclass(frozen=True)
class Chunk:
    """A large piece of a state. It gets a file of its own, which later checkpoints share for as
    long as its `version` stays the same."""

    version: int
    read: Callable[[], State]


class Settings:
    """Marks a dataclass of settings that several parts share.

    When a constructor takes one, its fields are read from the part's own config section.
    """


@dataclass(frozen=True)
class BatchSize:
    """How much to collect, over all environments: steps, or else whole episodes."""

    steps: int | None = None
    episodes: int | None = None
    # One for each environment. Each then starts a fresh episode, and keeps to that task.
    tasks: tuple[Task, ...] | None = None
    scored: bool = True  # whether its episodes count in the logged returns; its steps always do
    progress: float | None = None  # the share of the run's budget that is spent, for curricula

    def steps_each(self, n_envs: int) -> int:
        """Every environment takes as many steps, so the total is rounded up."""
        assert self.steps is not None
        return -(-self.steps // n_envs)

    def episodes_each(self, n_envs: int) -> list[int]:
        assert self.episodes is not None
        return [len(range(i, self.episodes, n_envs)) for i in range(n_envs)]


@dataclass(frozen=True)
class Batch:
    """Raw experience: T steps of B environments, time-major.

    Observations and actions are the flat rows that `rlrun.envs.spaces` describes.
    """

    observation: Array  # [T, B, D]
    action: Array  # [T, B, A] as the policy drew it, before scaling and clipping
    reward: Array  # [T, B]
    next_observation: Array  # [T, B, D] what the step led to, before any reset
    terminated: Array  # [T, B]
    truncated: Array  # [T, B]
    step: Array  # [T, B] steps taken earlier in the episode
    valid: Array  # [T, B] false where an environment took no step: it was idle, or resetting
    state: Array  # [T, B, S] the recurrent state before the step, zero at an episode's start
    next_state: Array  # [T, B, S] and after it
    score: Array  # [T, B] the episode's return so far
    success: Array  # [T, B] its greatest `info["success"]` so far, NaN if it has had none
    info: Mapping[str, Array]  # each [T, B], NaN where the environment gave no number

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated

    def map(self, function: Callable[[Array], Array]) -> "Batch":
        """The batch with `function` applied to every array."""
        arrays = {name: function(getattr(self, name)) for name in _ARRAYS}
        info = {key: function(value) for key, value in self.info.items()}
        return Batch(**arrays, info=info)

    def __getitem__(self, index: Any) -> "Batch":
        """Some steps or environments, by an index that keeps both axes."""
        return self.map(lambda array: array[index])

    @staticmethod
    def join(batches: Sequence["Batch"], axis: int) -> "Batch":
        """Batches one after another (axis 0) or side by side (axis 1)."""
        arrays = {
            name: np.concatenate([getattr(batch, name) for batch in batches], axis)
            for name in _ARRAYS
        }
        info = {
            key: np.concatenate(
                [
                    b.info[key] if key in b.info else np.full(b.reward.shape, np.nan)
                    for b in batches
                ],
                axis,
            )
            for key in dict.fromkeys(key for batch in batches for key in batch.info)
        }
        return Batch(**arrays, info=info)


_ARRAYS = [field.name for field in fields(Batch) if field.name != "info"]


class Actor(Protocol):
    """A small, picklable thing that acts. It holds no randomness and no recurrent state.

    One that differs by environment also has `for_envs(envs: slice)`, which gives the actor for
    those environments alone.
    """

    @property
    def state_size(self) -> int: ...

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        """One environment's randomness for `steps` steps: [steps, N]."""

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        """[B, D], [B, S], [B, N] -> action [B, A], next state. Without noise, deterministic."""


class Sampler(Protocol):
    n_envs: int

    def collect(self, actor: Actor, size: BatchSize) -> Batch: ...


class RunSampler(Sampler, Stateful, Protocol):
    """A sampler as the run sees it; an algorithm needs only a `Sampler`."""

    def close(self) -> None: ...
