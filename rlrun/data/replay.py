"""The replay buffer of off-policy algorithms."""

import functools
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.data.frames import Frames
from rlrun.envs.info import NO_FINAL_OBSERVATION
from rlrun.envs.spaces import Spaces
from rlrun.errors import TooLittleMemory
from rlrun.types import Array, Batch, Chunk, State

CHUNK_BYTES = 2**25  # of a file; a buffer that is no larger stays in the algorithm's own

Scale = Callable[[Array], Array]  # applies to each raw reward
Outcome = Callable[[Array], tuple[Array, Array]]  # the rewards and terminations of some slots


class ReplayBatch(NamedTuple):
    """N stretches of up to n steps. The target is reward + discount * V(next_observation).

    For a recurrent policy they begin at L steps in a row, in each of N / L places. Then
    `observation` is [L, N / L, D], and `next_observation` is the same followed by n more steps.
    """

    observation: Tensor  # [N, D]
    action: Tensor  # [N, A]
    reward: Tensor  # [N] the discounted sum over the stretch
    next_observation: Tensor  # [N, D] where it ends
    discount: Tensor  # [N] zero if the episode terminated there
    weight: Tensor | None = None  # [N] of each in a loss, if they differ
    state: Tensor | None = None  # [N / L, S] the recurrent state with which each place was played
    ends: Tensor | None = None  # [N] where in the flattened `next_observation` each one ends

    def mean(self, values: Tensor) -> Tensor:
        """Of values [..., N]."""
        return (values if self.weight is None else values * self.weight).mean()

    def plain_mean(self, values: Tensor) -> Tensor:
        """One that a constant keeps its value in, whatever the weights add up to."""
        return (
            values.mean()
            if self.weight is None
            else self.mean(values) / self.weight.mean().clamp(min=1e-9)
        )


def _floats(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(np.float32))


def burn_in(length: int) -> int:
    """How many steps of a sequence from mid-episode only warm the recurrent state."""
    return length // 4


class ReplayBuffer:
    """A ring of slots for each environment, in which every observation is stored once.

    A step leads to the observation in the next slot. So the last observation of an episode, and the
    newest of all, has a slot that holds no step. So have the earlier frames of its first one.
    """

    learns_from_errors = False

    def __init__(
        self, spaces: Spaces, capacity: int, frame_stack: int = 1, state_size: int = 0
    ) -> None:
        self._spaces, self._capacity, self._state_size = spaces, capacity, state_size
        self._frames = Frames(spaces.observation, frame_stack)
        needed = capacity * sum(value.nbytes for value in self._empty_slot().values())
        if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
            raise TooLittleMemory(
                f"algo.buffer_size={capacity} needs {needed / 1e9:,.1f} GB, and this machine has "
                f"{memory / 1e9:,.1f} GB. Use algo.buffer_size={capacity * memory // needed // 2}."
            )
        self._allocate(0)

    def _empty_slot(self) -> dict[str, Array]:
        state = {"state": np.zeros(self._state_size, np.float32)} if self._state_size else {}
        return state | {
            "observation": np.zeros(self._frames.size, self._spaces.observation.dtype),
            "action": np.zeros(self._spaces.action.size, np.float32),
            "reward": np.zeros((), np.float32),
            "terminated": np.zeros((), bool),
            "is_step": np.zeros((), bool),
        }

    def _allocate(self, n_envs: int) -> None:
        """The system gives memory only as the slots fill."""
        self._length = max(4 * self._frames.stack, self._capacity // max(n_envs, 1))
        self._arrays = {
            name: np.zeros((self._length, n_envs, *value.shape), value.dtype)
            for name, value in self._empty_slot().items()
        }
        # The same memory, by slot number: its place in a ring times `n_envs`, plus that ring's own.
        self._slots = {
            name: x.reshape(len(x) * n_envs, *x.shape[2:]) for name, x in self._arrays.items()
        }
        self._used = np.zeros(n_envs, np.int64)  # slots ever written, in each ring
        self._rings, self._size = np.arange(n_envs), self._length * n_envs
        row = sum(x[0].nbytes for x in self._arrays.values())
        self._chunk = max(1, CHUNK_BYTES // max(row, 1))  # places of the rings in one file
        self._versions = np.zeros(-(-self._length // self._chunk), np.int64)
        self._saved = 0  # the least of `_used` at the last save

    def add(self, batch: Batch) -> None:
        if not self._used.size:
            self._allocate(batch.valid.shape[1])
        slots, n_envs, known = self._slots, len(self._rings), batch.valid
        if (unknown := batch.info.get(NO_FINAL_OBSERVATION)) is not None:
            known = known & ~((unknown == 1) & (batch.step > 0))  # or no step might be left
        for t, valid in enumerate(known):
            if not (count := np.count_nonzero(valid)):
                continue
            envs = slice(None) if count == n_envs else valid
            rows, rings = batch.observation[t, envs], self._rings[envs]
            here, begins = self._newest(envs), None
            # A sampler with spare workers can leave a gap between one batch and the next.
            gaps = slots["observation"].take(here, 0) != self._frames.short(rows)
            first = self._used[envs] * batch.step[t, envs] == 0
            if np.count_nonzero(gaps) or np.count_nonzero(first):
                begins = gaps.any(axis=1) | first
                for age in reversed(range(self._frames.stack)):
                    self._append(rings[begins], self._frames.short(rows[begins], age))
                here = self._newest(envs)
            for name in ("action", "reward", "terminated"):
                slots[name][here] = getattr(batch, name)[t, envs]
            if self._state_size:  # the random actor of a warm-up has none
                slots["state"][here] = batch.state[t, envs] if batch.state.size else 0
            self._append(envs, self._frames.short(batch.next_observation[t, envs]))
            self._mark_steps(here, begins)

    def _newest(self, rings: Array | slice) -> Array:
        return (self._used[rings] - 1) % self._length * len(self._rings) + self._rings[rings]

    def _append(self, rings: Array | slice, observations: Array) -> None:
        self._used[rings] += 1
        slots = self._newest(rings)
        self._slots["observation"][slots] = observations
        if self._frames.stack > 1:  # the oldest steps lose an earlier frame
            slots = self._after(slots[:, None], np.arange(self._frames.stack)).ravel()
        self._clear_steps(slots)

    def _mark_steps(self, slots: Array, begins: Array | None) -> None:
        """`begins` says which of them follow no other, if any does."""
        self._slots["is_step"][slots] = True

    def _clear_steps(self, slots: Array) -> None:
        self._slots["is_step"][slots] = False

    def sample(
        self, count: int, rng: np.random.Generator, *, n_step: int, discount: float, scale: Scale
    ) -> ReplayBatch:
        """With replacement."""
        return self._stretches(self._draw(count, rng), self._outcome, n_step, discount, scale)

    def _outcome(self, slots: Array) -> tuple[Array, Array]:
        return self._slots["reward"][slots], self._slots["terminated"][slots]

    def _stretches(
        self, start: Array, outcome: Outcome, n_step: int, discount: float, scale: Scale
    ) -> ReplayBatch:
        reward, weight, end = self._returns(start, outcome, n_step, discount, scale)
        return ReplayBatch(
            torch.from_numpy(self._observations(start)),
            torch.from_numpy(self._slots["action"].take(start, 0)),
            _floats(reward),
            torch.from_numpy(self._observations(end)),
            _floats(weight),
        )

    def _returns(
        self, start: Array, outcome: Outcome, n_step: int, discount: float, scale: Scale
    ) -> tuple[Array, Array, Array]:
        """The discounted rewards of up to n steps, the discount after those, and where they end."""
        earned, terminated = outcome(start)
        reward, weight, end = scale(earned), discount * ~terminated, self._after(start)
        for _ in range(n_step - 1):
            going = self._slots["is_step"][end]
            earned, terminated = outcome(np.where(going, end, start))  # only a step has one
            reward = reward + going * weight * scale(earned)
            weight *= np.where(going, discount * ~terminated, 1.0)
            end = np.where(going, self._after(end), end)
        return reward, weight, end

    def sequences(
        self,
        count: int,
        length: int,
        rng: np.random.Generator,
        *,
        n_step: int,
        discount: float,
        scale: Scale,
    ) -> ReplayBatch:
        """`count` runs of `length` steps, each around a step that is drawn uniformly.

        A run begins from the recurrent state that was played there (Kapturowski et al., 2019). From
        zero, a policy would never learn in the states that it reaches late in a long episode.

        A run never begins before its episode. Some steps have no weight: those past its end, and
        those of its `burn_in`.
        """
        is_step, drawn = self._slots["is_step"], self._draw(count, rng)
        time = np.arange(length + n_step)[:, None]
        earlier = np.logical_and.accumulate(is_step[self._after(drawn, -1 - time[:length])]).sum(0)
        back = np.minimum(rng.integers(length, size=count), earlier)
        start = self._after(drawn, -back)
        steps = np.logical_and.accumulate(is_step[self._after(start, time[:-1])]).sum(axis=0)
        slots = self._after(start, np.minimum(time, steps))
        rows = torch.from_numpy(self._observations(slots.ravel())).unflatten(0, slots.shape)

        time = time[:length]
        first = np.where(time < steps, slots[:length], start).ravel()
        reward, weight, _ = self._returns(first, self._outcome, n_step, discount, scale)
        counts = (time < steps) & ((back == earlier) | (time >= burn_in(length)))
        share = (counts / max(counts.mean(), 1e-9)).ravel()
        action = torch.from_numpy(self._slots["action"].take(first, 0))
        state = _floats(self._slots["state"][start]) if self._state_size else None
        ends = torch.from_numpy(np.minimum(time + n_step, steps) * count + np.arange(count)).ravel()
        return ReplayBatch(
            rows[:length],
            action,
            _floats(reward),
            rows,
            _floats(weight),
            _floats(share),
            state,
            ends,
        )

    def _observations(self, slots: Array) -> Array:
        if self._frames.stack == 1:
            return self._slots["observation"].take(slots, 0)
        earlier = self._after(slots[:, None], np.arange(1 - self._frames.stack, 1))
        return self._frames.whole(self._slots["observation"].take(earlier, 0))

    def _after(self, slots: Array, steps: Array | int = 1) -> Array:
        return (slots + steps * len(self._rings)) % self._size

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        """Uniformly."""
        filled = min(max(self._used.tolist()), self._length) * len(self._rings)
        drawn = np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = rng.integers(filled, size=2 * count)
            drawn = np.concatenate([drawn, tried[self._slots["is_step"][tried]]])
        return drawn[:count]

    def as_drawn(self, rows: Array) -> Array:
        """Observations [N, D] as minibatches show them, for the running statistics."""
        return rows

    def set_progress(self, fraction: float) -> None:
        """Before an epoch."""

    def learn_from(self, errors: Array) -> None:
        """The sizes [N] of the errors on the last minibatch, if it `learns_from_errors`."""

    @property
    def rewards(self) -> Array:
        """Of every step that it holds."""
        return self._slots["reward"][self._slots["is_step"]]

    def state_dict(self) -> State:
        state: State = {"used": self._used.copy(), "frame_stack": self._frames.stack}
        filled = min(most := int(self._used.max(initial=0)), self._length)
        if len(self._versions) == 1 or not filled:
            return self._places(0, filled) | state
        written = np.arange(max(self._saved - 1, most - self._length), most + self._frames.stack)
        self._versions[np.unique(written % self._length // self._chunk)] += 1
        self._saved, starts = int(self._used.min()), range(0, filled, self._chunk)
        reads = (functools.partial(self._places, i, min(i + self._chunk, filled)) for i in starts)
        return state | {"chunks": [*map(Chunk, self._versions.tolist(), reads)]}

    def _places(self, start: int, stop: int) -> State:
        return {name: array[start:stop] for name, array in self._arrays.items()}

    def load_state_dict(self, state: State) -> None:
        stack = state.get("frame_stack", 1)  # format 1 kept every stack whole
        self._frames, start = Frames(self._spaces.observation, stack), 0
        self._allocate(len(state["used"]))
        self._used[:] = state["used"]
        for part in (chunk.read() for chunk in state["chunks"]) if "chunks" in state else [state]:
            stop = start + len(part["reward"])
            for name, array in self._arrays.items():
                array[start:stop] = part[name]
            start = stop
