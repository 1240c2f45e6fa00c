"""The replay buffer of off-policy algorithms."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.envs.spaces import Spaces
from rlrun.errors import TooLittleMemory
from rlrun.types import Array, Batch, State


class ReplayBatch(NamedTuple):
    """N stretches of up to n steps. The target is reward + discount * V(next_observation)."""

    observation: Tensor  # [N, D]
    action: Tensor  # [N, A]
    reward: Tensor  # [N] the discounted sum over the stretch
    next_observation: Tensor  # [N, D] where it ends
    discount: Tensor  # [N] zero if the episode terminated there


class ReplayBuffer:
    """A ring of slots for each environment, in which every observation is stored once.

    A step leads to the observation in the next slot. So the last observation of an episode, and the
    newest of all, has a slot that holds no step.
    """

    def __init__(self, spaces: Spaces, capacity: int) -> None:
        self._capacity = capacity
        self._slot = {
            "observation": spaces.observation.empty(),
            "action": np.zeros(spaces.action.size, np.float32),
            "reward": np.zeros((), np.float32),
            "terminated": np.zeros((), bool),
            "is_step": np.zeros((), bool),
        }
        needed = capacity * sum(value.nbytes for value in self._slot.values())
        if needed > (memory := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
            raise TooLittleMemory(
                f"algo.buffer_size={capacity} needs {needed / 1e9:,.1f} GB, and this machine has "
                f"{memory / 1e9:,.1f} GB. Use algo.buffer_size={capacity * memory // needed // 2}."
            )
        self._allocate(0)

    def _allocate(self, n_envs: int) -> None:
        """The system gives memory only as the slots fill."""
        self._length = max(4, self._capacity // max(n_envs, 1))
        self._arrays = {
            name: np.zeros((self._length, n_envs, *value.shape), value.dtype)
            for name, value in self._slot.items()
        }
        self._used = np.zeros(n_envs, np.int64)  # slots ever written, in each ring

    def add(self, batch: Batch) -> None:
        if not self._used.size:
            self._allocate(batch.valid.shape[1])
        most = (self._length - 1) // 2  # steps that cannot lap a ring
        for t in range(0, len(batch.valid), most):
            self._write(batch, slice(t, t + most))

    def _write(self, batch: Batch, time: slice) -> None:
        valid, arrays = batch.valid[time], self._arrays
        starts = batch.step[time] == 0
        # A sampler with spare workers can leave a gap between one batch and the next.
        newest = arrays["observation"][(self._used - 1) % self._length, range(len(self._used))]
        starts[0] |= (self._used == 0) | (batch.observation[time][0] != newest).any(axis=1)
        used = self._used + np.cumsum(valid * (1 + starts), axis=0)
        envs = np.nonzero(valid)[1]
        here, after = (((used[valid] - back) % self._length, envs) for back in (2, 1))
        arrays["observation"][after] = batch.next_observation[time][valid]
        arrays["is_step"][after] = False
        for name in ("observation", "action", "reward", "terminated"):
            arrays[name][here] = getattr(batch, name)[time][valid]
        arrays["is_step"][here] = True
        self._used = used[-1]

    def sample(
        self,
        count: int,
        rng: np.random.Generator,
        *,
        n_step: int,
        discount: float,
        scale: Callable[[Array], Array],
    ) -> ReplayBatch:
        """Uniformly, with replacement. `scale` applies to each raw reward."""
        arrays, (start, envs) = self._arrays, self._draw(count, rng)
        slot, reward, weight = start, np.zeros(count), np.ones(count)
        for _ in range(n_step):
            going = arrays["is_step"][slot, envs]
            reward += going * weight * scale(arrays["reward"][slot, envs])
            weight *= np.where(going, discount * ~arrays["terminated"][slot, envs], 1.0)
            slot = (slot + going) % self._length
        return ReplayBatch(
            torch.from_numpy(arrays["observation"][start, envs]),
            torch.from_numpy(arrays["action"][start, envs]),
            torch.from_numpy(reward).float(),
            torch.from_numpy(arrays["observation"][slot, envs]),
            torch.from_numpy(weight).float(),
        )

    def _draw(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        is_step = self._arrays["is_step"][: self._used.max()]
        drawn = np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = rng.integers(is_step.size, size=2 * count)
            drawn = np.concatenate([drawn, tried[is_step.ravel()[tried]]])
        return np.divmod(drawn[:count], is_step.shape[1])

    def state_dict(self) -> State:
        filled = self._used.max(initial=0)
        return {name: array[:filled] for name, array in self._arrays.items()} | {"used": self._used}

    def load_state_dict(self, state: State) -> None:
        self._allocate(len(state["used"]))
        self._used = state["used"]
        for name, array in self._arrays.items():
            array[: len(state[name])] = state[name]
