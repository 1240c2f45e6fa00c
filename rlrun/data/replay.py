"""The replay buffer of off-policy algorithms."""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.envs.info import NO_FINAL_OBSERVATION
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
        # The same memory, by slot number: its place in a ring times `n_envs`, plus that ring's own.
        self._slots = {
            name: x.reshape(len(x) * n_envs, *x.shape[2:]) for name, x in self._arrays.items()
        }
        self._used = np.zeros(n_envs, np.int64)  # slots ever written, in each ring
        self._rings = np.arange(n_envs)

    def add(self, batch: Batch) -> None:
        if not self._used.size:
            self._allocate(batch.valid.shape[1])
        slots, n_envs = self._slots, len(self._rings)
        known = batch.valid
        if (unknown := batch.info.get(NO_FINAL_OBSERVATION)) is not None:
            known = known & ~((unknown == 1) & (batch.step > 0))  # or no step might be left
        for t, valid in enumerate(known):
            envs = slice(None) if np.count_nonzero(valid) == n_envs else valid
            observation = batch.observation[t, envs]
            used, rings = self._used[envs], self._rings[envs]
            here = (used - 1) % self._length * n_envs + rings
            # A sampler with spare workers can leave a gap between one batch and the next.
            gaps = slots["observation"].take(here, 0) != observation
            if np.count_nonzero(gaps) or np.count_nonzero(used * batch.step[t, envs]) < len(used):
                used = used + (gaps.any(axis=1) | (batch.step[t, envs] == 0) | (used == 0))
                here = (used - 1) % self._length * n_envs + rings
                slots["observation"][here] = observation
            for name in ("action", "reward", "terminated"):
                slots[name][here] = getattr(batch, name)[t, envs]
            after = self._after(here)
            slots["observation"][after] = batch.next_observation[t, envs]
            slots["is_step"][here], slots["is_step"][after] = True, False
            self._used[envs] = used + 1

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
        slots, start = self._slots, self._draw(count, rng)
        reward, weight = scale(slots["reward"][start]), discount * ~slots["terminated"][start]
        end = self._after(start)
        for _ in range(n_step - 1):
            going = slots["is_step"][end]
            reward = reward + going * weight * scale(slots["reward"][end])
            weight *= np.where(going, discount * ~slots["terminated"][end], 1.0)
            end = np.where(going, self._after(end), end)
        return ReplayBatch(
            torch.from_numpy(slots["observation"].take(start, 0)),
            torch.from_numpy(slots["action"].take(start, 0)),
            torch.from_numpy(reward.astype(np.float32)),
            torch.from_numpy(slots["observation"].take(end, 0)),
            torch.from_numpy(weight.astype(np.float32)),
        )

    def _after(self, slot: Array) -> Array:
        return (slot + len(self._rings)) % len(self._slots["is_step"])

    def _draw(self, count: int, rng: np.random.Generator) -> Array:
        filled = min(max(self._used.tolist()), self._length) * len(self._rings)
        drawn = np.zeros(0, np.int64)
        while len(drawn) < count:
            tried = rng.integers(filled, size=2 * count)
            drawn = np.concatenate([drawn, tried[self._slots["is_step"][tried]]])
        return drawn[:count]

    def state_dict(self) -> State:
        filled = self._used.max(initial=0)
        arrays = {name: array[:filled] for name, array in self._arrays.items()}
        return arrays | {"used": self._used.copy()}

    def load_state_dict(self, state: State) -> None:
        self._allocate(len(state["used"]))
        self._used[:] = state["used"]
        for name, array in self._arrays.items():
            array[: len(state[name])] = state[name]
