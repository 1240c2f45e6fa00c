"""Holding an environment to Gymnasium's API."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.spaces.nested import assemble, subspaces, value_at
from rlrun.envs.spaces.observations import lossless, space_mismatch, to_numpy
from rlrun.envs.wrappers import Env, as_number
from rlrun.errors import InputError, RunError

OLD_API = (
    "rlrun needs the Gymnasium API: subclass gymnasium.Env, use gymnasium.spaces, have "
    "reset(self, *, seed=None, options=None) return (observation, info), and have step return "
    "(observation, reward, terminated, truncated, info)."
)
_NUMBER = (int, float, np.bool, np.number)


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """Holds an environment to Gymnasium's API, where a slip would pass in silence.

    It gives a float, two bools and a mapping, or else says what it got.
    """

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        observation, info = _sized(self.env.reset(seed=seed, options=options), 2, "reset")
        return observation, _mapping(info)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = _sized(self.env.step(action), 5, "step")
        return (
            observation,
            reward if isinstance(reward, float) else as_number(reward),
            terminated if type(terminated) is bool else as_flag(terminated, "terminated"),
            truncated if type(truncated) is bool else as_flag(truncated, "truncated"),
            info if type(info) is dict else _mapping(info),
        )


class AsDeclared(gym.ObservationWrapper[Any, Any, Any]):
    """Casts observations to their space's dtypes, which a frame stack would do less carefully."""

    def observation(self, observation: Any) -> Any:
        space, values = self.observation_space, []
        for path, leaf in subspaces(space, "observation"):
            try:
                values.append(lossless(value_at(observation, path), leaf.dtype).astype(leaf.dtype))
            except (LookupError, TypeError, ValueError) as error:
                raise space_mismatch(space, path, error) from None
        return assemble(space, iter(values))


def check_spaces(env: Env, name: str) -> None:
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise InputError(f"{name} has no Gymnasium {space}. {OLD_API}")


def check_first_calls(env: Env) -> None:
    """Wrappers unpack what they are given, so this check goes underneath them all."""
    base = env.unwrapped
    try:
        inspect.signature(base.reset).bind(seed=0, options=None)
    except TypeError:
        raise RunError(f"The environment's reset must take seed and options. {OLD_API}") from None
    for name, count in (("reset", 2), ("step", 5)):
        if name not in vars(base):
            vars(base)[name] = _checked_once(base, name, count)


def _checked_once(base: Env, name: str, count: int) -> Callable[..., Any]:
    @functools.wraps(method := getattr(base, name))
    def checked(*args: Any, **kwargs: Any) -> Any:
        vars(base).pop(name, None)
        return _sized(method(*args, **kwargs), count, name)

    return checked


def _sized(result: Any, count: int, method: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != count:
        raise RunError(f"The environment's {method} must return {count} values. {OLD_API}")
    return result


def _mapping(info: Any) -> Any:
    if info is not None and not hasattr(info, "items"):
        raise RunError(f"The environment's info must be a dict, not {info!r}. {OLD_API}")
    return info or {}


def as_flag(value: Any, name: str) -> bool:
    """`bool` alone would take any dict, list or text for true."""
    if isinstance(value, np.bool | int | None):
        return bool(value)
    if (array := np.asarray(to_numpy(value), object)).size == 1 and isinstance(
        array.item(), _NUMBER
    ):
        return bool(array.item())
    raise RunError(
        f"The environment's {name} must be one true or false, not {value!r}. rlrun trains one "
        "agent in each environment."
    )
