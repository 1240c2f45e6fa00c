"""The suites whose simulators step many copies at once: EnvPool and mjlab."""

import functools
import io
import os
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from rlrun.envs.locate import load_module
from rlrun.envs.vectorized.factory import VectorFactory
from rlrun.errors import InputError, nearest, suggest
from rlrun.extras import require
from rlrun.marks import Key
from rlrun.types import State

# Of EnvPool's arguments, those that rlrun sets. Another batch size would make it asynchronous.
_SET_FOR_ENVPOOL = ("batch_size", "seed", "env_seed", "max_num_players")
_BOOKKEEPING = ("env_id", "players", "elapsed_step")  # in its info


@dataclass(kw_only=True)
class EnvPool(VectorFactory):
    may_resume_exactly = False
    takes_any_size = True

    def is_stock(self) -> bool:
        return not self.wrappers

    def create_vector(self, size: int) -> VectorEnv:
        envpool = require("envpool", "envpool")
        if self.id not in (known := envpool.list_all_envs()):
            close = nearest(self.id, known)
            hint = (
                f"Did you mean env.id={close}?" if close else "envpool.list_all_envs() lists them."
            )
            raise InputError(f"EnvPool has no {self.id}. {hint}")
        taken = envpool.make_spec(self.id).config._fields
        names = [name for name in (*taken, "render_mode") if name not in _SET_FOR_ENVPOOL]
        for key in sorted(self.kwargs.keys() - names):
            hint = suggest(key, names, "env.kwargs.")
            raise InputError(f"{self.id} takes no env.kwargs.{key} here. {hint}")
        limit = {"max_episode_steps": self.max_episode_length} if self.max_episode_length else {}
        arguments = self.kwargs | limit | {"num_envs": size}
        try:
            return _Pool(functools.partial(envpool.make_gymnasium, self.id, **arguments))
        except (TypeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{self.id} cannot be made with {self.kwargs}: {cause}") from None


class _Pool(VectorEnv):
    """A pool takes its seed as it is made, so a seeded reset makes another."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make, self._pool = make, make()
        with warnings.catch_warnings(action="ignore"):  # of bounds that are cast to float32
            self.single_observation_space = self._pool.observation_space
            self.single_action_space = self._pool.action_space
        self.num_envs, self.render_mode = self._pool.num_envs, self._pool.render_mode
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = dict(self._pool.metadata)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if seed is not None:
            self._pool.close()
            self._pool = self._make(seed=seed % 2**30)  # it adds each copy's number, in an int32
        with warnings.catch_warnings(action="ignore"):
            return self._pool.reset()[0], {}

    def step(self, actions: Any) -> Any:
        *outcome, info = self._pool.step(actions)
        return *outcome, {key: value for key, value in info.items() if key not in _BOOKKEEPING}

    def render(self) -> Any:
        return self._pool.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._pool.close()


@dataclass(kw_only=True)
class Mjlab(VectorFactory):
    """`kwargs` sets fields of the task's config, however deeply they lie."""

    simulator_device: Annotated[str, Key.ROUNDING]

    may_resume_exactly = False
    takes_any_size = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.profile.saves = "state_dict"

    def create_vector(self, size: int) -> VectorEnv:
        import torch

        os.environ.setdefault("MJLAB_WARP_QUIET", "1")
        environments, config = require("mjlab.envs", "mjlab"), self._config()
        arguments = dict(self.kwargs)
        render_mode = arguments.pop("render_mode", None)
        _assign(config, arguments, "env.kwargs.")
        config.scene.num_envs, config.auto_reset = size, False
        if self.max_episode_length:
            seconds = config.sim.mujoco.timestep * config.decimation
            config.episode_length_s = (self.max_episode_length - 0.5) * seconds  # it rounds up
        device = self.simulator_device
        if device == "auto":
            device = "cuda:0" if torch.cuda.is_available() else "cpu"
        with redirect_stdout(io.StringIO()):  # a page of tables
            return _Lab(environments.ManagerBasedRlEnv(config, device, render_mode))

    def _config(self) -> Any:
        require("mjlab.tasks", "mjlab")
        registry = require("mjlab.tasks.registry", "mjlab")
        source, _, name = self.id.rpartition(":")
        if source:
            module = load_module(self.id, "env.id", "my_task.py:make_config")
            if callable(make := getattr(module, name, None)):
                return make()
        if name not in registry.list_tasks():
            raise InputError(
                f"mjlab has no {name}. {suggest(name, registry.list_tasks(), 'env.id=')}"
            )
        return registry.load_env_cfg(name)


def _assign(config: Any, values: dict[str, Any], prefix: str) -> None:
    own = config if isinstance(config, dict) else vars(config)
    for key, value in values.items():
        if key not in own:
            raise InputError(f"The task has no {prefix}{key}. {suggest(key, own, prefix)}")
        if isinstance(value, dict) and (is_dataclass(own[key]) or isinstance(own[key], dict)):
            _assign(own[key], value, f"{prefix}{key}.")
        else:
            own[key] = tuple(value) if isinstance(own[key], tuple) else value


class _Lab(VectorEnv):
    """With its own resets off, it gives the last observation of every episode."""

    def __init__(self, lab: Any) -> None:
        self._lab, self.num_envs, self.render_mode = lab, lab.num_envs, lab.render_mode
        self.single_observation_space = _gymnasium_space(lab.single_observation_space)
        self.single_action_space = _gymnasium_space(lab.single_action_space)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.metadata = lab.metadata | {"autoreset_mode": AutoresetMode.DISABLED}
        self._log: dict[str, Any] = {}  # of the episodes that the last reset ended

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        import torch

        mask = (options or {}).get("reset_mask")
        ids = None if mask is None else torch.asarray(np.flatnonzero(mask), device=self._lab.device)
        with redirect_stdout(io.StringIO()):
            observation, extras = self._lab.reset(seed=seed, env_ids=ids)
        self._log = {} if mask is None else dict(extras["log"])
        return observation, {}

    def step(self, actions: Any) -> Any:
        observation, reward, terminated, truncated, extras = self._lab.step(actions)
        if self._lab.cfg.is_finite_horizon:
            terminated, truncated = terminated | truncated, truncated & False
        info, self._log = self._log | extras["log"], {}
        return observation, reward, terminated, truncated, info

    def _terrain(self) -> dict[str, Any]:
        names = ("terrain_levels", "terrain_types", "env_origins")
        found = {name: getattr(self._lab.scene.terrain, name, None) for name in names}
        return {name: values for name, values in found.items() if values is not None}

    def state_dict(self) -> State:
        """What its curricula go by."""
        return {"steps": self._lab.common_step_counter, "terrain": self._terrain()}

    def load_state_dict(self, state: State) -> None:
        self._lab.common_step_counter = state["steps"]
        for name, values in self._terrain().items():
            values.copy_(state["terrain"][name])

    def render(self) -> Any:
        return self._lab.render()

    def close_extras(self, **kwargs: Any) -> None:
        self._lab.close()


def _gymnasium_space(space: Any) -> gym.Space[Any]:
    if hasattr(space, "spaces"):
        return gym.spaces.Dict({key: _gymnasium_space(part) for key, part in space.spaces.items()})
    return gym.spaces.Box(-np.inf, np.inf, tuple(map(int, space.shape)))
