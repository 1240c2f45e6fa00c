"""Acting at random."""

from dataclasses import dataclass

import numpy as np

from rlrun.envs.spaces import Spaces
from rlrun.nets.policy import Policy
from rlrun.types import Actor, Array


class RandomPolicy(Policy):
    """Has no weights and cannot be trained."""

    has_likeliest_action = False

    def actor(self) -> Actor:
        return RandomActor(self.spaces)


@dataclass(frozen=True)
class RandomActor:
    """Uniform over the allowed choices, and over the outputs that span a Box."""

    spaces: Spaces
    state_size: int = 0

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return rng.random((steps, self.spaces.action.n_features), np.float32)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        assert noise is not None
        actions, codec = self.spaces.action, self.spaces.observation
        values, scores = np.split(noise, [actions.n_continuous], axis=1)
        if codec.masked:
            scores = scores + 2 * codec.floats(observation)[:, codec.mask]
        options = np.split(scores, np.cumsum(actions.categories), axis=1)[:-1]
        choices = [part.argmax(axis=1, keepdims=True) for part in options]
        parts = [actions.spanning(values), *choices]
        return np.concatenate(parts, axis=1, dtype=np.float32), state
