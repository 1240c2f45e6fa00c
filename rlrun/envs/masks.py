"""Finding an environment's action masks, under the conventions of other libraries."""

import functools
import inspect
import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym

from rlrun.envs.info import MASK_NAMES
from rlrun.envs.profile import MaskSource
from rlrun.envs.spaces.nested import Path, children, value_at
from rlrun.envs.spaces.observations import to_numpy
from rlrun.envs.wrappers import Env, layers

_MASK = "action_mask"


class Masks(gym.Wrapper[Any, Any, Any, Any]):
    """Brings action masks by other libraries' conventions into `info["action_mask"]`.

    `info` comes first. Then a method, as in sb3-contrib, and then a key of the observation, as in
    RLlib and PettingZoo.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.method, self.path = mask_method(env), mask_path(env.observation_space)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_mask(observation, info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if not (terminated or truncated):
            info = self._with_mask(observation, info)
        elif not terminated:  # a value is bootstrapped from here, over the allowed actions
            with suppress(Exception):  # though there may be nothing left to ask about
                info = self._with_mask(observation, info)
        return observation, reward, terminated, truncated, info

    def _with_mask(self, observation: Any, info: Any) -> Any:
        if _MASK in info or not (self.method or self.path or "action_masks" in info):
            return info
        if "action_masks" in info:
            return {**info, _MASK: info["action_masks"]}
        mask = self.method() if self.method else value_at(observation, self.path or ())
        return {**info, _MASK: to_numpy(mask)}


def mask_source(env: Env, info: Any) -> MaskSource:
    """`info` is what its first reset gave."""
    adapter = next((layer for layer in layers(env) if isinstance(layer, Masks)), None)
    if adapter and (adapter.method or adapter.path):
        return "method" if adapter.method else "observation"
    return "info" if _MASK in info else "none"


def mask_path(space: gym.Space[Any], path: Path = ()) -> Path | None:
    """Where an observation holds its mask, if it does."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        for key, child in children(space):
            if found := (*path, key) if key in MASK_NAMES else mask_path(child, (*path, key)):
                return found
    return None


def mask_method(env: Any) -> Callable[[], Any] | None:
    """That of the outermost layer. One that needs arguments, as Taxi's does, is something else."""
    for layer, name in itertools.product(layers(env), reversed(MASK_NAMES)):
        if isinstance(getattr(type(layer), name, None), property):
            return functools.partial(getattr, layer, name)
        if callable(method := getattr(layer, name, None)):
            with suppress(TypeError):
                inspect.signature(method).bind()
                return method
    return None
