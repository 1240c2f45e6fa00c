"""Hindsight experience replay: Andrychowicz et al. (2017), with their "future" strategy.

A drawn step may be relabelled with a goal that its episode achieved then or later. Its reward and
termination are then worked out again, as Gymnasium-Robotics' `GoalEnv` defines them.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from rlrun.data.replay import ReplayBatch, ReplayBuffer, Scale
from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.arrays import observations_of
from rlrun.envs.spaces.nested import assemble, subspaces, value_at
from rlrun.envs.spaces.observations import to_numpy
from rlrun.envs.wrappers import layers
from rlrun.errors import InputError, RunError
from rlrun.types import Array, Batch, State

GOAL_KEYS = ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


class Goals:
    """The goals in rows, and what the environment makes of them."""

    def __init__(self, env: EnvFactory, spaces: Spaces) -> None:
        self._codec = codec = spaces.observation
        assert codec.kept
        self._kept, achieved = codec.kept, value_at(codec.space, (ACHIEVED,))
        columns = {path: own for path, _, own in codec.kept.vectors}
        # Each place of a part of the desired goal, with that of the same part of the achieved one.
        self._moves = [
            (own, columns.get((ACHIEVED, *path[1:]), slice(0, 0)))
            for view in codec.views
            for path, _, own in view.vectors
            if path[0] == DESIRED
        ]
        widths = {to.stop - to.start == source.stop - source.start for to, source in self._moves}
        if codec.kept.images or widths != {True} or env.frame_stack > 1:
            raise InputError(
                f"algo.replay=her needs an {ACHIEVED} and a {DESIRED} of one shape, that are "
                f"neither images nor stacked, and the first is {achieved}."
            )
        if env.frame_skip > 1:
            raise InputError(
                "algo.replay=her recomputes the reward of one frame, so it needs env.frame_skip=1."
            )
        if not any(path[0] == DESIRED for path, _, _ in codec.vectors):
            raise InputError(f"algo.replay=her needs {DESIRED} among env.observation_keys.")
        with closing(env.make()) as made:
            found = [*layers(made), *layers(getattr(made.unwrapped, "vector_env", None))]
        self._reward, self._terminated = (
            next((getattr(layer, name) for layer in found if hasattr(type(layer), name)), None)
            for name in ("compute_reward", "compute_terminated")
        )
        if self._reward is None:
            raise InputError(
                f"algo.replay=her needs compute_reward(achieved_goal, desired_goal, info), which "
                f"{env.id} does not have."
            )
        self.has_termination = self._terminated is not None

    def relabel(self, rows: Array, which: Array, achievers: Array) -> None:
        """Give `rows[which]` the goals that the rows `achievers` have achieved."""
        floats, achieved = self._codec.floats(rows), self._codec.floats(achievers)
        for to, source in self._moves:
            floats[which, to] = achieved[:, source]

    def of(self, rows: Array, key: str) -> Any:
        members, space = observations_of(self._kept, rows), value_at(self._codec.space, (key,))
        return assemble(space, (members[key, *path] for path, _ in subspaces(space, "observation")))

    def reward(self, achieved: Any, desired: Any, count: int) -> Array:
        assert self._reward
        return _for_each(self._reward, achieved, desired, count).astype(np.float32)

    def ends(self, achieved: Any, desired: Any, count: int, success_ends: bool) -> Array:
        """Whether reaching these goals ends an episode."""
        if self._terminated:
            return _for_each(self._terminated, achieved, desired, count) != 0
        return self.reached(achieved, desired, count) if success_ends else np.zeros(count, bool)

    def reached(self, achieved: Any, desired: Any, count: int) -> Array:
        return self.reward(achieved, desired, count) >= self.reward(desired, desired, count)


def _for_each(function: Callable[..., Any], achieved: Any, desired: Any, count: int) -> Array:
    """[N]. One that gives a single value for a batch, as Fetch's termination does, is for one."""
    values = np.asarray(to_numpy(function(achieved, desired, np.full(count, {}))))
    if values.size == 1 < count and isinstance(achieved, np.ndarray):
        values = np.array([function(*pair, {}) for pair in zip(achieved, desired, strict=True)])
    if values.size != count:
        raise RunError(f"For {count} goals, {function.__name__} gave a shape of {values.shape}.")
    return values.ravel()


class HindsightReplay(ReplayBuffer):
    """It relabels `ratio` steps for each that it leaves as it was.

    Without `compute_terminated`, success is taken to end an episode if it always has so far.
    """

    def __init__(self, spaces: Spaces, capacity: int, goals: Goals, ratio: float) -> None:
        self._goals, self._share = goals, ratio / (ratio + 1)
        self._successes = self._final_successes = 0
        super().__init__(spaces, capacity)

    def _empty_slot(self) -> dict[str, Array]:
        return super()._empty_slot() | {"episode": np.zeros((), np.int64)}

    def _allocate(self, n_envs: int) -> None:
        super()._allocate(n_envs)
        self._episode = self._rings.copy()  # each ring's present one, numbered as slots are
        self._last = np.zeros(self._size, np.int64)  # the slot of each episode's latest step

    def add(self, batch: Batch) -> None:
        super().add(batch)
        if not self._goals.has_termination:
            rows = batch.next_observation[batch.valid]
            achieved, desired = (self._goals.of(rows, key) for key in GOAL_KEYS)
            reached = self._goals.reached(achieved, desired, len(rows))
            self._successes += int(reached.sum())
            self._final_successes += int(batch.terminated[batch.valid][reached].sum())

    def _mark_steps(self, slots: Array, begins: Array | None) -> None:
        super()._mark_steps(slots, begins)
        rings = slots % len(self._rings)
        if begins is not None:
            self._episode[rings] = self._after(self._episode[rings], begins)
        self._slots["episode"][slots] = episodes = self._episode[rings]
        self._last[episodes] = slots

    def sample(
        self, count: int, rng: np.random.Generator, *, n_step: int, discount: float, scale: Scale
    ) -> ReplayBatch:
        goals, start = self._goals, self._draw(count, rng)
        if not (which := np.flatnonzero(rng.random(count) < self._share)).size:
            return self._stretches(start, self._outcome, n_step, discount, scale)
        last = self._last[self._slots["episode"][start[which]]]
        later = (last - start[which]) % self._size // len(self._rings)
        achievers = self._observations(self._after(start[which], 1 + rng.integers(later + 1)))
        desired, size = goals.of(achievers, ACHIEVED), len(which)
        success_ends = 0 < self._successes == self._final_successes

        def outcome(slots: Array) -> tuple[Array, Array]:
            reward, terminated = self._outcome(slots)
            rows = self._observations(self._after(slots[which]))
            achieved, ended = goals.of(rows, ACHIEVED), terminated[which]
            if ended.any():  # an ending that the first goal does not explain, such as a fall, stays
                ended &= ~goals.ends(achieved, goals.of(rows, DESIRED), size, success_ends)
            reward[which] = goals.reward(achieved, desired, size)
            terminated[which] = ended | goals.ends(achieved, desired, size, success_ends)
            return reward, terminated

        minibatch = self._stretches(start, outcome, n_step, discount, scale)
        for rows in (minibatch.observation, minibatch.next_observation):
            goals.relabel(rows.numpy(), which, achievers)
        return minibatch

    def as_drawn(self, rows: Array) -> Array:
        """Also with their achieved goals. By a fixed goal's statistics, any other would be wild."""
        relabelled = rows.copy()
        self._goals.relabel(relabelled, np.arange(len(rows)), rows)
        return np.concatenate([rows, relabelled])

    def state_dict(self) -> State:
        known = self._last[: (int(self._used.max(initial=0)) + 1) * len(self._rings)]
        successes = self._successes, self._final_successes
        return super().state_dict() | {"episodes": (self._episode, known), "successes": successes}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._episode[:], known = state["episodes"]
        self._last[: len(known)], (self._successes, self._final_successes) = (
            known,
            state["successes"],
        )
