"""The wrappers that a config asks for, and reaching through those of others."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np

from rlrun.envs.spaces.observations import to_numpy
from rlrun.errors import InputError, RunError

Env = gym.Env[Any, Any]
ENVS, WRAPPERS = (gym.Env, gym.vector.VectorEnv), (gym.Wrapper, gym.vector.VectorWrapper)

_ASSIGNED = -1  # the `np_random_seed` of an environment that has set a generator of its own


def layers(env: Any) -> Iterator[Any]:
    """Its wrappers from the outside in, and then the environment itself, single or vector."""
    yield env
    if isinstance(env, WRAPPERS):
        yield from layers(env.env)


def curricula(env: Any) -> list[Callable[[float], object]]:
    """The `set_progress` of each layer that has one, and of the environments that it holds."""
    found = []
    for layer in layers(env):
        if hasattr(type(layer), "set_progress"):
            found.append(layer.set_progress)
        elif isinstance(layer, gym.vector.SyncVectorEnv):
            found += [method for member in layer.envs for method in curricula(member)]
        elif isinstance(layer, gym.vector.AsyncVectorEnv):
            has_one = all(layer.call("has_wrapper_attr", "set_progress"))
            found += [functools.partial(layer.call, "set_progress")] * has_one
    return found


def tell_progress(env: Any, fraction: float) -> None:
    for set_progress in curricula(env):
        set_progress(fraction)


def seeded_reset(env: Env, seed: int) -> tuple[Any, dict[str, Any]]:
    if env.unwrapped.np_random_seed != _ASSIGNED:
        gym.Env.reset(env.unwrapped, seed=seed)  # for a reset that forgets to call super()
    return env.reset(seed=seed)


def set_clock(env: Env, steps: int) -> None:
    """Tell its time limits that the episode has lasted this long."""
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.TimeLimit):
            layer._elapsed_steps = steps  # type: ignore[assignment]


def as_number(reward: Any) -> float:
    try:
        return float(np.asarray(to_numpy(reward)).item())
    except (TypeError, ValueError):
        raise RunError(f"The environment's reward must be one number, not {reward!r}.") from None


class FrameSkip(gym.Wrapper[Any, Any, Any, Any]):
    """Repeats each action for `skip` frames and sums the rewards.

    With probability `stickiness`, the first of those frames keeps the action before.
    """

    def __init__(self, env: Env, skip: int, stickiness: float) -> None:
        super().__init__(env)
        self._skip, self._stickiness = skip, stickiness
        self._rng = np.random.default_rng()
        self._held: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            self._rng = np.random.default_rng([seed, 1])  # apart from the environment's stream
        self._held = None
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        sticks = self._held is not None and self._rng.random() < self._stickiness
        total = 0.0
        for frame in range(self._skip):
            if frame > 0 or not sticks:
                self._held = action
            # A copy, since an environment may change its action in place.
            outcome = self.env.step(copy.deepcopy(self._held))
            observation, reward, terminated, truncated, info = outcome
            total += as_number(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


def with_own_observations(env: Env) -> Env:
    """For wrappers that keep earlier observations, over an environment that reuses its array."""
    return gym.wrappers.TransformObservation(env, _own_copy, None)


def only_copies(layer: Env) -> bool:
    return getattr(layer, "func", None) is _own_copy


def _own_copy(observation: Any) -> Any:
    return copy.deepcopy(to_numpy(observation))


def wrapped(env: Any, wrapper: Callable[[Any], Any], key: str, kind: type = gym.Env) -> Any:
    """`wrapper(env)`, with any failure blamed on the config's `key`."""
    try:
        if isinstance(wrapper, functools.partial):
            wrapper = _with_sequences(wrapper)
        result = wrapper(env)
    except (TypeError, ValueError, AssertionError, gym.error.Error) as error:
        raise InputError(f"{key} cannot be applied: {str(error) or repr(error)}") from None
    if not isinstance(result, kind):
        wanted = "Gymnasium environment" if kind is gym.Env else kind.__name__
        raise InputError(f"{key} must give a {wanted}, not {type(result).__name__}.")
    return result


def _with_sequences(wrapper: functools.partial[Env]) -> functools.partial[Env]:
    """YAML has only lists, and Gymnasium's wrappers insist on a tuple or an array."""
    converted: dict[str, Any] = {}
    for name, parameter in inspect.signature(wrapper.func).parameters.items():
        value, kind = wrapper.keywords.get(name), str(parameter.annotation).lower()
        if isinstance(value, list) and not kind.startswith("list"):
            if "tuple" in kind:
                converted[name] = tuple(value)
            elif "ndarray" in kind:
                converted[name] = np.array(value)
    return functools.partial(wrapper, **converted)


class SeededStart(gym.Wrapper[Any, Any, Any, Any]):
    """Every episode begins alike."""

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env)
        self._seed = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return seeded_reset(self.env, self._seed)
