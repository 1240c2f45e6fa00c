"""A user's function as an actor."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlrun.data.demonstrations import Demonstrations
from rlrun.envs.locate import load_observation_function
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.arrays import SubspaceArrays, action_bounds, action_rows, is_valid_action
from rlrun.envs.spaces.nested import value_at
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.types import Array, Batch


class Scripted(gym.Wrapper[Any, Any, Any, Any]):
    """Both an environment and the actor for it, so that the function sees more than rows."""

    state_size = 0

    def __init__(self, env: Env, spaces: Spaces, name: str, key: str) -> None:
        super().__init__(env)
        self._spaces, self._bounds = spaces, action_bounds(spaces.action)
        self._unclipped: list[SubspaceArrays] = []  # every action that the function has asked for
        self._function, self._name = load_observation_function(name, key, env), f"{key}={name}"

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._observation, self._info = self.env.reset(seed=seed, options=options)
        return self._observation, self._info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._observation, reward, terminated, truncated, self._info = self.env.step(action)
        return self._observation, reward, terminated, truncated, self._info

    def demonstrations(self, batch: Batch, source: str) -> Demonstrations:
        """From a `batch` of all that it has played, if the function's units are right."""
        demonstrations = Demonstrations.of(batch, self._spaces, source)
        demonstrations.check_unclipped(self._unclipped, self._spaces)
        return demonstrations

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return np.zeros((steps, 0))

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        action, members = self._function(self._observation, self._info), {}
        try:
            for path, bounds in self._bounds.items():
                members[path] = np.array(value_at(action, path), float).reshape(bounds[:1].shape)
                if not is_valid_action(members[path], bounds).all():
                    raise ValueError
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{self._name} gave {action!r}, which is no action in {self._spaces.action.space}."
            ) from None
        self._unclipped.append(members)
        return action_rows(self._spaces.action, members), state
