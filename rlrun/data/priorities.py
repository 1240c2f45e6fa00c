"""Prioritised replay: Schaul et al. (2016), Prioritized experience replay.

A step is drawn in proportion to max(error, floor) ** exponent. A new one gets the top priority.
"""

import numpy as np
import torch

from rlrun.data.replay import ReplayBatch, ReplayBuffer, Scale
from rlrun.envs.spaces import Spaces
from rlrun.types import Array, State

_FAN = 16  # children of a node
_MOST_ROOTS = 4096
_RECOUNT_EVERY = 250  # updates, after which the top priority is found again


class SumTree:
    """Every sum is made anew from its children, so the tree depends on its leaves alone."""

    def __init__(self, size: int) -> None:
        self._levels: list[Array] = []  # each [nodes, children], from the leaves up
        while size > _MOST_ROOTS or not self._levels:
            size = -(-size // _FAN)
            self._levels.append(np.zeros((size, _FAN)))
        self._roots, self.leaves = np.zeros(size), self._levels[0].reshape(-1)
        self._sums = [*(level.reshape(-1) for level in self._levels[1:]), self._roots]
        self._running = np.triu(np.ones((_FAN, _FAN)))  # a product is quicker than `cumsum`

    def set(self, index: Array, values: Array | float) -> None:
        self.leaves[index] = values
        for level, sums in zip(self._levels, self._sums, strict=True):
            index = index // _FAN
            sums[index] = level.take(index, 0).sum(axis=1)

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        """Indices of leaves, in proportion to their values."""
        shares = rng.random((1 + len(self._levels), count)) * (1 - 1e-12)
        running = self._roots.cumsum()
        index = running.searchsorted(shares[0] * running[-1], "right")
        for level, share in zip(reversed(self._levels), shares[1:], strict=True):
            running = level.take(index, 0) @ self._running
            index = index * _FAN + (running > (share * running[:, -1])[:, None]).argmax(axis=1)
        return index


class PrioritizedReplay(ReplayBuffer):
    """Losses are weighted by P ** -beta, over the largest such weight in the minibatch.

    `beta` rises to 1 over the run. With None there are no weights, as in TD7.
    """

    learns_from_errors = True

    def __init__(
        self,
        spaces: Spaces,
        capacity: int,
        frame_stack: int,
        *,
        exponent: float,
        floor: float,
        beta: float | None,
    ) -> None:
        self._exponent, self._floor, self._first_beta, self._beta = exponent, floor, beta, beta
        self._top, self._updates = 1.0, 0
        super().__init__(spaces, capacity, frame_stack)

    def _allocate(self, n_envs: int) -> None:
        super()._allocate(n_envs)
        self._tree = SumTree(self._size)

    def _mark_steps(self, slots: Array, begins: Array | None) -> None:
        super()._mark_steps(slots, begins)
        self._tree.set(slots, self._top)

    def _clear_steps(self, slots: Array) -> None:
        if np.count_nonzero(self._slots["is_step"][slots]):
            self._tree.set(slots, 0.0)
        super()._clear_steps(slots)

    def set_progress(self, fraction: float) -> None:
        if self._first_beta is not None:
            self._beta = self._first_beta + (1 - self._first_beta) * fraction

    def sample(
        self, count: int, rng: np.random.Generator, *, n_step: int, discount: float, scale: Scale
    ) -> ReplayBatch:
        self._drawn = self._tree.draw(count, rng)
        minibatch = self._stretches(self._drawn, self._outcome, n_step, discount, scale)
        if self._beta is None:
            return minibatch
        priority = self._tree.leaves[self._drawn]
        weight = (priority.min() / priority) ** self._beta
        return minibatch._replace(weight=torch.from_numpy(weight.astype(np.float32)))

    def learn_from(self, errors: Array) -> None:
        # If the update has diverged, the run says so itself.
        priority = np.fmin(np.fmax(errors, self._floor), 1e30) ** self._exponent
        self._tree.set(self._drawn, priority)
        self._updates += 1
        self._top = max(self._top, float(priority.max()))
        if self._updates % _RECOUNT_EVERY == 0:
            self._top = float(self._filled().max())

    def _filled(self) -> Array:
        return self._tree.leaves[: int(self._used.max(initial=0)) * len(self._rings)]

    def state_dict(self) -> State:
        own = {"priorities": self._filled(), "top": self._top, "updates": self._updates}
        return super().state_dict() | own

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._top, self._updates = state["top"], state["updates"]
        self._tree.set(np.arange(len(state["priorities"])), state["priorities"])
