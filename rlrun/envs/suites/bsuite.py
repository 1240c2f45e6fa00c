"""DeepMind's behaviour suite, which has no Gymnasium interface of its own."""

import functools
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError, suggest
from rlrun.extras import require
from rlrun.types import Array


@dataclass(kw_only=True)
class Bsuite(EnvFactory):
    def find(self) -> EnvSpec:
        settings = require("bsuite.sweep", "bsuite").SETTINGS
        loaders = require("bsuite.bsuite", "bsuite").EXPERIMENT_NAME_TO_ENVIRONMENT
        name, _, number = self.id.partition("/")
        if name not in loaders:
            raise InputError(f"env.id: bsuite has no experiment {name}. {suggest(name, loaders)}")
        if (chosen := f"{name}/{number or 0}") not in settings:
            last = sum(known.startswith(f"{name}/") for known in settings) - 1
            raise InputError(f"env.id: bsuite has {name}/0 to {name}/{last}, and no {chosen}.")

        @functools.wraps(loaders[name], updated=())
        def create(**arguments: Any) -> Experiment:
            return Experiment(loaders[name](**arguments))

        return EnvSpec(name, create, kwargs=dict(settings[chosen]))


class Experiment(gym.Env[Array, Any]):
    """One of bsuite's `dm_env` environments."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        shape = inner.observation_spec().shape
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = gym.spaces.Discrete(inner.action_spec().num_values)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        # bsuite takes a seed only when it is built, and some of its loaders not even then.
        layer = self._inner
        while layer is not None:
            if generator := vars(layer).get("_rng"):
                generator.seed(self.np_random.integers(2**32))
            layer = vars(layer).get("_env")
        return np.array(self._inner.reset().observation, np.float32), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        step = self._inner.step(action)
        terminated = bool(step.last() and step.discount == 0)
        observation = np.array(step.observation, np.float32)
        return observation, float(step.reward), terminated, step.last() and not terminated, {}
