"""Trying an environment before a run starts, so that a wrong API is bad input and not a crash."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.actions import ActionCodec
from rlrun.envs.wrappers import Env, as_number
from rlrun.errors import InputError

OLD_API = (
    "rlrun needs the Gymnasium API: subclass gymnasium.Env, use gymnasium.spaces, have "
    "reset(self, *, seed=None, options=None) return (observation, info), and have step return "
    "(observation, reward, terminated, truncated, info)."
)


def check_spaces(env: Env, name: str) -> None:
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gym.Space):
            raise InputError(f"{name} has no Gymnasium {space}. {OLD_API}")


def first_step(env: Env, action: ActionCodec, name: str) -> tuple[Any, bool]:
    """An observation, and whether the environment gives action masks."""
    base = env.unwrapped
    try:
        inspect.signature(base.reset).bind(seed=0, options=None)
    except TypeError:
        raise InputError(f"{name}: reset must take seed and options. {OLD_API}") from None
    # Wrappers unpack what they are given, so the check goes underneath them.
    base.reset = _checked(base.reset, 2, f"{name}: reset")  # type: ignore[method-assign]
    base.step = _checked(base.step, 5, f"{name}: step")  # type: ignore[method-assign]

    _, first_info = env.reset(seed=0)
    row = np.zeros((1, action.size), np.float32)
    if action.categories and (mask := first_info.get("action_mask")) is not None:
        groups = np.split(action.flat_mask(mask), np.cumsum(action.categories)[:-1])
        row[0, action.n_continuous :] = [allowed.argmax() for allowed in groups]
    observation, reward, *_, info = env.step(action.decode(row)[0])
    as_number(reward)
    return observation, bool(action.categories) and "action_mask" in {*first_info, *info}


def _checked(method: Callable[..., Any], count: int, name: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def checked(*args: Any, **kwargs: Any) -> Any:
        result = method(*args, **kwargs)
        sized = isinstance(result, tuple | list) and len(result) == count
        if not sized or not hasattr(result[-1], "items"):
            raise InputError(f"{name} must return {count} values, the last a dict. {OLD_API}")
        return result

    return checked
