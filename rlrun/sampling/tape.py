"""Preallocated arrays that a rollout fills, step by step."""

import numpy as np

from rlrun.envs.group import Transition
from rlrun.envs.spaces import Spaces
from rlrun.types import Array, Batch


class Tape:
    def __init__(self, spaces: Spaces, steps: int, size: int, state_size: int) -> None:
        shape = (steps, size)
        self._t = 0
        self._info: dict[str, Array] = {}
        self._batch = Batch(
            observation=spaces.observation.empty(*shape),
            action=np.zeros((*shape, spaces.action.size), np.float32),
            reward=np.zeros(shape),
            next_observation=spaces.observation.empty(*shape),
            terminated=np.zeros(shape, bool),
            truncated=np.zeros(shape, bool),
            step=np.zeros(shape, np.int64),
            valid=np.ones(shape, bool),
            state=np.zeros((*shape, state_size), np.float32),
            next_state=np.zeros((*shape, state_size), np.float32),
            score=np.zeros(shape),
            success=np.full(shape, np.nan),
            info=self._info,
        )

    def record(
        self,
        observation: Array,
        state: Array,
        step: Array,
        action: Array,
        next_state: Array,
        result: Transition,
        score: Array,
    ) -> None:
        batch, t = self._batch, self._t
        batch.observation[t], batch.step[t], batch.action[t] = observation, step, action
        batch.next_observation[t], batch.reward[t] = result.observation, result.reward
        batch.terminated[t], batch.truncated[t] = result.terminated, result.truncated
        batch.score[t] = score
        if state.size:
            batch.state[t], batch.next_state[t] = state, next_state
        for key, values in result.info.items():
            if key not in self._info:
                kind = object if values.dtype == object else float
                self._info[key] = np.full(batch.reward.shape, np.nan, kind)
            self._info[key][t] = values
        self._t += 1

    def mark_valid(self, active: Array) -> None:
        """Say which environments took the step just recorded."""
        self._batch.valid[self._t - 1] = active

    def batch(self) -> Batch:
        return self._batch.map(lambda array: array[: self._t])
