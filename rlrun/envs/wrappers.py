"""rlrun's wrappers, and reaching through those of others.

In order: those that a config asks for, checks of the API, action masks, and what is done about
Gymnasium's normalising wrappers.
"""

import copy
import functools
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from rlrun.envs.info import MASK_NAMES, OWN
from rlrun.envs.profile import MaskSource
from rlrun.envs.spaces.nested import Path, assemble, children, subspaces, value_at
from rlrun.envs.spaces.observations import lossless, space_mismatch, to_numpy
from rlrun.errors import InputError, RunError
from rlrun.types import Array

Env = gym.Env[Any, Any]
ENVS, WRAPPERS = (gym.Env, gym.vector.VectorEnv), (gym.Wrapper, gym.vector.VectorWrapper)

_ASSIGNED = -1  # the `np_random_seed` of an environment that has set a generator of its own

OLD_API = (
    "rlrun needs the Gymnasium API: subclass gymnasium.Env, use gymnasium.spaces, have "
    "reset(self, *, seed=None, options=None) return (observation, info), and have step return "
    "(observation, reward, terminated, truncated, info)."
)
_NUMBER = (int, float, np.bool, np.number)

_MASK = "action_mask"

RAW_REWARD = f"{OWN}raw_reward"  # the key in `info`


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


def hand_over_observations(env: Env) -> bool:
    """Make `NormalizeObservation` pass raw values on, for the policy's own normaliser.

    Each instance keeps statistics of its own, and would show one policy differently scaled values.
    Returns whether it did. It cannot if a wrapper above relies on the scale, other than to clip.
    """
    clipping: list[Env] = []
    for layer in layers(env):
        if type(layer) is wrappers.NormalizeObservation and layer.update_running_mean:
            for each in (layer, *clipping):
                vars(each)["observation"] = as_float32
            return True
        if _only_clips(layer):
            clipping.append(layer)
        elif not _is_scale_free(layer):
            break
    return False


def as_float32(observation: Any) -> Array:
    return np.array(observation, np.float32)


def is_idle(layer: Env) -> bool:
    """Whether `hand_over_observations` has taken its work."""
    return vars(layer).get("observation") is as_float32


# What these do to an observation does not depend on its scale.
_SCALE_FREE = (
    *(wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker, Checked, FrameSkip),
    *(wrappers.RecordEpisodeStatistics, wrappers.RecordVideo, wrappers.NormalizeReward),
    *(wrappers.FlattenObservation, wrappers.ReshapeObservation, wrappers.FrameStackObservation),
    *(wrappers.TimeAwareObservation, wrappers.DelayObservation),
)


def _is_scale_free(layer: Env) -> bool:
    methods = {(type(layer).step, type(layer).reset)}
    plain = {(kind.step, kind.reset) for kind in (gym.RewardWrapper, gym.ActionWrapper)}
    return type(layer) in _SCALE_FREE or only_copies(layer) or methods <= plain


def _only_clips(layer: Env) -> bool:
    """To a few standard deviations or more, as the policy's normaliser does too."""
    if not isinstance(layer, gym.ObservationWrapper) or only_copies(layer):
        return False
    shape, below = layer.env.observation_space.shape, layers(layer.env)
    if shape is None or not any(type(each) is wrappers.NormalizeObservation for each in below):
        return False
    try:
        usual, huge = (
            [layer.observation(np.full(shape, sign * size, np.float32)) for sign in (-1, 1)]
            for size in (3, 1e6)
        )
        return np.array_equal(usual, [np.full(shape, -3), np.full(shape, 3)]) and (
            np.abs(huge).max() < 1e3
        )
    except Exception:  # it does more than clip, and needs an episode for that
        return False


def with_raw_rewards(env: Env) -> Env:
    """Learning still sees what `NormalizeReward` gives. The logs get what it was given."""
    scalers = [layer for layer in layers(env) if isinstance(layer, wrappers.NormalizeReward)]
    if not scalers:
        return env
    scalers[-1].env = meter = _Meter(scalers[-1].env)
    return RawRewards(env, meter)


def raw_rewards(reward: Array, info: Any) -> Array:
    """Rewards [B] as they count in a return."""
    if (raw := info.get(RAW_REWARD)) is None:
        return reward
    return np.where(np.isnan(raw), reward, raw)


class _Meter(gym.RewardWrapper[Any, Any]):
    total = 0.0

    def reward(self, reward: Any) -> Any:
        self.total += as_number(reward)
        return reward


class RawRewards(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, meter: _Meter) -> None:
        super().__init__(env)
        self._meter = meter

    def step(self, action: Any) -> Any:
        self._meter.total = 0.0
        *outcome, info = self.env.step(action)
        return *outcome, {**info, RAW_REWARD: self._meter.total}
