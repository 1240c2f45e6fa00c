"""What a vector environment returns, as NumPy arrays with a row for each copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.envs.info import MASK_NAMES, NUMBERS, OWN, entries
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.nested import Path, Subspace, describe, subspaces, value_at
from rlrun.envs.spaces.observations import lossless, option_counts, to_numpy
from rlrun.errors import InputError
from rlrun.types import Array

Seen = dict[Path, Array]  # each leaf of the observation [B, ...], and any action mask [B, options]
MASK: Path = (f"{OWN}mask",)

_FINAL_OBSERVATION = ("final_obs", "final_observation")
_FINAL_INFO = "final_info"


class Misfit(Exception):
    """Says what is wrong, and in which copy. The caller knows the step."""


def per_copy(value: Any, copies: Array, shape: tuple[int, ...], what: str) -> Array:
    """`value` as a new array [N, *shape], with a row for each of the numbered `copies`."""
    value = to_numpy(value)
    if isinstance(value, list | tuple) or (_holds_objects(value) and value.ndim):
        value = [np.asarray(to_numpy(item)) for item in value]
        for copy, item in zip(copies, value, strict=False):
            _check_shape(item.shape, shape, f"the {what} of copy {copy}")
        value = [item.reshape(shape) for item in value]
    array = np.array(value)
    if not array.ndim or array.dtype.kind not in "biufc":
        raise Misfit(f"the {what} is {value!r:.80}, and each copy, from copy 0 on, needs its own")
    if len(array) != len(copies):
        fault = (
            f"copy {copies[len(array)]} has none"
            if len(array) < len(copies)
            else f"there is no copy {len(copies)}"
        )
        raise Misfit(f"the {what} has shape {array.shape}, for {len(copies)} copies, so {fault}")
    _check_shape(array.shape[1:], shape, f"the {what} of copy {copies[0]}, like the others',")
    return array.reshape(len(copies), *shape)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _check_shape(found: tuple[int, ...], wanted: tuple[int, ...], whose: str) -> None:
    if [n for n in found if n != 1] != [n for n in wanted if n != 1]:
        raise Misfit(f"{whose} has shape {found}, and must have {wanted}")


def flags(value: Any, copies: Array, what: str) -> Array:
    array = per_copy(value, copies, (), what)
    if array.dtype != bool and np.count_nonzero(wrong := (array != 0) & (array != 1)):
        i = wrong.argmax()
        raise Misfit(f"the {what} of copy {copies[i]} is {array[i]}, and must be true or false")
    return array.astype(bool, copy=False)


def observations(observation: Any, space: spaces.Space[Any], copies: Array) -> Seen:
    """The leaves of `space`. The observation may be a list of the copies' own, if it is nested."""
    seen, listed = {}, isinstance(observation, list) or _holds_objects(observation)
    if isinstance(space, spaces.Tuple) and isinstance(observation, list):
        listed = all(isinstance(item, tuple) for item in observation)
    for path, leaf in subspaces(space, "observation"):
        what = describe("observation", path)
        try:
            value = (
                [value_at(own, path) for own in observation]
                if listed
                else value_at(observation, path)
            )
        except (LookupError, TypeError):
            raise Misfit(f"copy {copies[0]} has no {what}") from None
        seen[path] = _members(per_copy(value, copies, leaf.shape or (), what), leaf, copies, what)
    return seen


def _members(values: Array, leaf: Subspace, copies: Array, what: str) -> Array:
    try:
        return _checked(values, leaf)
    except ValueError:
        for i, copy in enumerate(copies):
            try:
                _checked(values[i : i + 1], leaf)
            except ValueError as error:
                raise Misfit(f"the {what} of copy {copy} does not fit {leaf}: {error}") from None
        raise


def _checked(values: Array, leaf: Subspace) -> Array:
    dtype = np.dtype(leaf.dtype)
    values = lossless(values, dtype)
    if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        index = values.reshape(len(values), -1).astype(np.int64) - np.ravel(leaf.start)
        if ((index < 0) | (index >= option_counts(leaf))).any():
            raise ValueError(f"{values[0]} is out of range")
    return values if values.dtype.kind == dtype.kind == "f" else values.astype(dtype, copy=False)


def mask_in(info: Mapping[str, Any], actions: ActionCodec, copies: Array) -> Array | None:
    """[B, options]. A copy that `info` has no mask for may choose anything."""
    if (name := next((name for name in MASK_NAMES if info.get(name) is not None), None)) is None:
        return None
    allowed = masks(info[name], actions, copies)
    if (given := info.get(f"_{name}")) is not None:
        allowed[~flags(given, copies, f'info["_{name}"]')] = True
    return allowed


def masks(mask: Any, actions: ActionCodec, copies: Array) -> Array:
    """[B, options], from one array, or from several that are nested as the action space is."""
    options = sum(actions.categories)
    if _holds_objects(mask):  # of Gymnasium's own vector environments, which keep each as it came
        try:
            return np.array([actions.flat_mask(own) for own in mask])
        except InputError as error:
            raise Misfit(str(error).rstrip(".")) from None
    if isinstance(mask, Mapping) and isinstance(actions.space, spaces.Dict):
        mask = tuple(mask[key] for key in actions.space if key in mask)
    if isinstance(mask, tuple):
        mask = np.hstack([np.reshape(to_numpy(part), (len(part), -1)) for part in mask])
    array = np.asarray(to_numpy(mask))
    flat = array.reshape(len(array), -1) if array.ndim else array
    return per_copy(flat, copies, (options,), "action mask") != 0


def final_observations(
    info: Mapping[str, Any], space: spaces.Space[Any], ended: Array
) -> tuple[Array, Seen]:
    """Which of the `ended` [B] copies have a last observation in `info`, and those observations."""
    copies, everyone = np.flatnonzero(ended), np.arange(len(ended))
    final: Any = next((info[name] for name in _FINAL_OBSERVATION if name in info), None)
    if (isinstance(final, list) or _holds_objects(final)) and len(final) == len(ended):
        copies = np.array([i for i in copies if final[i] is not None], np.int64)
        final = [final[i] for i in copies]
    if final is None or not copies.size:
        return copies[:0], {}
    try:
        return copies, observations(final, space, copies)
    except Misfit:  # then it has a row for every copy
        return copies, {path: x[copies] for path, x in observations(final, space, everyone).items()}


def has_final(info: Mapping[str, Any]) -> bool:
    return any(name in info for name in (*_FINAL_OBSERVATION, _FINAL_INFO))


def final_info(info: Mapping[str, Any]) -> Mapping[str, Any]:
    found = info.get(_FINAL_INFO)
    return found if isinstance(found, Mapping) else {}


def numbers(info: Mapping[str, Any], ended: Array) -> dict[str, Array]:
    """[B] for each number, with NaN where a copy gave none. One number stands for all copies."""
    final, found = final_info(info), {}
    own = {k: v for k, v in info.items() if str(k).lstrip("_") not in _NOT_LOGGED}
    for name, value, given in entries(own):
        if (values := _column(value, given, len(ended))) is not None:
            if _FINAL_INFO in info and given is not None:
                values[ended] = np.nan  # those are from the reset
            found[name] = values
    for name, value, given in entries(final):
        if (values := _column(value, given, len(ended))) is not None:
            found[name] = np.where(ended, values, found.get(name, np.nan))
    return found


_NOT_LOGGED = {*_FINAL_OBSERVATION, _FINAL_INFO, *MASK_NAMES}


def _column(value: Any, given: Any, count: int) -> Array | None:
    value = to_numpy(value)
    if isinstance(value, list | tuple) or (_holds_objects(value) and value.ndim == 1):
        items = [np.nan if item is None else item for item in value]
        value = np.array(items) if all(isinstance(item, NUMBERS) for item in items) else None
    if getattr(value, "shape", ()) not in ((), (count,), (count, 1)):
        return None
    if (array := np.asarray(value)).dtype.kind not in "biuf" or array.ndim > 2:
        return None
    values = np.broadcast_to(array.ravel(), count).astype(float)
    if np.shape(given) == (count,):
        values[np.asarray(to_numpy(given)) == 0] = np.nan
    return values
