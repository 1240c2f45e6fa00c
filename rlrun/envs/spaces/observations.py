"""Observations as rows.

A row holds, in order: uint8 images, other images, the action mask, and the vector (every other
value, with choices one-hot, then the previous action if the policy asks for it, and in a trial the
previous reward and done flag). A row is float32, unless there are uint8 images: then it is bytes,
and the floats follow the pixels.

If critics see other keys than the policy, their own images and their vector come next of each kind.
Last come any keys that are only kept, as hindsight keeps the achieved goal.
"""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.nested import Path, Subspace, describe, subspaces, value_at
from rlrun.errors import InputError, RunError, suggest
from rlrun.types import Array

SMALLEST_IMAGE = 5  # pixels a side
SMALLEST_FLOAT_PLANE = 32  # likewise, for two dimensions that are not uint8
LARGEST_OBSERVATION = 2**24  # values


class LateMask(RunError):
    """An action mask from an environment that had seemed to give none."""


@dataclass(frozen=True)
class Image:
    path: Path
    shape: tuple[int, int, int]  # channels, height, width; stacked frames count as channels
    declared: tuple[int, ...]  # the shape in which the environment gives it
    channels_last: bool  # in that shape
    dtype: np.dtype[Any]  # that it declares
    in_bytes: bool
    columns: slice  # of the row's bytes if `in_bytes`, and else of its floats


def _image_shape(space: Subspace) -> tuple[tuple[int, int, int], bool] | None:
    """([C, H, W], whether channels come last), if the space looks like an image."""
    shape = space.shape or ()
    if not isinstance(space, spaces.Box) or not 2 <= len(shape) <= 4:
        return None
    if len(shape) == 2 and space.dtype != np.uint8:  # more often a table, or stacked vectors
        shades = (space.low == 0).all() and np.isin(space.high, (1, 255)).all()
        if not shades or min(shape) < SMALLEST_FLOAT_PLANE:
            return None
    last = len(shape) > 2 and shape[-2] != shape[-1]
    last = last and (shape[-3] == shape[-2] or shape[-1] < shape[-3])
    height, width = shape[-3:-1] if last else shape[-2:]
    if min(height, width) < SMALLEST_IMAGE:
        return None
    return (math.prod(shape) // (height * width), height, width), last


def with_keys(
    space: spaces.Space[Any], keys: Sequence[Any] | None, setting: str = "env.observation_keys"
) -> spaces.Space[Any]:
    """The part of an observation space that a `setting` chooses."""
    if keys is None:
        return space
    if not isinstance(space, spaces.Dict):
        raise InputError(f"{setting} needs a Dict observation, but this is {space}.")
    for key in keys:
        if key not in space.spaces:
            raise InputError(
                f"{setting}: the observation has no {key!r}. "
                + suggest(key, map(str, space.spaces))
            )
    return spaces.Dict({key: space[key] for key in keys})


Vector = tuple[Path, Subspace, slice]  # a leaf that is no image, and its columns of the floats


class _Columns:
    """Deals out a row's bytes and floats, from the left."""

    def __init__(self) -> None:
        self.used = {"bytes": 0, "floats": 0}
        self._images: dict[Path, Image] = {}

    def take(self, count: int, kind: str = "floats") -> slice:
        self.used[kind] += count
        return slice(self.used[kind] - count, self.used[kind])

    def images(self, space: spaces.Space[Any], setting: str) -> list[Image]:
        """One that has columns already keeps them."""
        found = dict(subspaces(space, "observation"))
        if not 0 < (size := sum(map(spaces.flatdim, found.values()))) <= LARGEST_OBSERVATION:
            raise InputError(
                f"An observation has {size:,} values, with choices one-hot; it must have from 1 to "
                f"{LARGEST_OBSERVATION:,}. Change it with {setting} or env.wrappers."
            )
        for path, leaf in found.items():
            if path not in self._images and (image := _image_shape(leaf)):
                (shape, last), in_bytes = image, leaf.dtype == np.uint8
                columns = self.take(math.prod(shape), "bytes" if in_bytes else "floats")
                declared, dtype = leaf.shape or (), np.dtype(leaf.dtype)
                self._images[path] = Image(path, shape, declared, last, dtype, in_bytes, columns)
        return [self._images[path] for path in found if path in self._images]

    def vectors(self, space: spaces.Space[Any]) -> list[Vector]:
        others = (pair for pair in subspaces(space, "observation") if pair[0] not in self._images)
        return [(path, leaf, self.take(spaces.flatdim(leaf))) for path, leaf in others]


class ObservationCodec:
    """Lays out the row, and fills it from what an environment returns.

    Its `images` and `vector` are what the policy sees. Those of `critic` lie in the same row.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        action: ActionCodec,
        *,
        keys: Sequence[Any] | None = None,
        critic_keys: Sequence[Any] | None = None,
        kept_keys: Sequence[str] = (),
        masked: bool = False,
        previous_action: bool = False,
        in_trials: bool = False,
    ) -> None:
        self.space, self._action = space, action
        self.masked, self.previous_action, self.in_trials = masked, previous_action, in_trials
        self.chosen, columns = with_keys(space, keys), _Columns()
        self.images = columns.images(self.chosen, "env.observation_keys")
        self.mask = columns.take(sum(action.categories) * masked)
        self.vectors = columns.vectors(self.chosen)
        self.previous = columns.take(action.n_features * previous_action)
        self.feedback = columns.take(2 * in_trials)
        self.vector = slice(self.mask.stop, self.feedback.stop)
        self.critic: ObservationCodec | None = None
        if critic_keys is not None:
            self.critic = self._seeing(with_keys(space, critic_keys, "env.critic_keys"), columns)
        self.kept: ObservationCodec | None = None
        if kept_keys:
            self.kept = self._seeing(with_keys(space, kept_keys, "algo.replay=her"), columns)
        for view in self.views:
            view._close(columns)

    def _seeing(self, chosen: spaces.Space[Any], columns: _Columns) -> "ObservationCodec":
        view = copy.copy(self)
        view.critic = view.kept = None
        view.chosen, view.images = chosen, columns.images(chosen, "env.critic_keys")
        start, view.vectors = columns.used["floats"], columns.vectors(chosen)
        view.vector = slice(start, columns.used["floats"])
        return view

    def _close(self, columns: _Columns) -> None:
        self.n_bytes = 4 * math.ceil(columns.used["bytes"] / 4)  # so that the floats are aligned
        self.n_floats = columns.used["floats"]
        self.dtype = np.dtype(np.uint8 if self.n_bytes else np.float32)
        self.size = self.n_bytes + 4 * self.n_floats if self.n_bytes else self.n_floats
        self.vector_size = self.vector.stop - self.vector.start

    @property
    def views(self) -> list["ObservationCodec"]:
        """The policy's, and then any others."""
        return [view for view in (self, self.critic, self.kept) if view]

    def empty(self, *shape: int) -> Array:
        return np.zeros((*shape, self.size), self.dtype)

    def floats(self, rows: Array) -> Array:
        """A view of the float32 part of rows."""
        return rows[..., self.n_bytes :].view(np.float32) if self.n_bytes else rows

    def encode(self, observation: Any, info: Mapping[str, Any], row: Array) -> None:
        """Copy an observation into `row`."""
        self.encode_for_policy(observation, info, row)
        if self.critic:
            self.critic.encode_for_policy(observation, info, row)
        if self.kept:
            self.kept.encode_for_policy(observation, info, row)

    def encode_for_policy(self, observation: Any, info: Mapping[str, Any], row: Array) -> None:
        """The observation need not have the keys that only critics see."""
        floats = self.floats(row)
        path: Path = ()
        try:
            for image in self.images:
                path = image.path
                pixels = _channels_first(image, lossless(value_at(observation, path), image.dtype))
                target = (row if image.in_bytes else floats)[image.columns]
                target.reshape(pixels.shape)[...] = pixels
            for path, leaf, columns in self.vectors:
                floats[columns] = _flat(
                    leaf, value_at(observation, path), columns.stop - columns.start
                )
        except (LookupError, TypeError, ValueError) as error:
            raise space_mismatch(self.space, path, error) from None
        mask = info.get("action_mask")
        if self.masked:
            try:
                floats[self.mask] = 1 if mask is None else self._action.flat_mask(mask)
            except InputError as error:
                raise RunError(str(error)) from None
        elif mask is not None and self._action.categories:
            raise LateMask(
                'The environment gave info["action_mask"], but not at its first reset, so the '
                "policy was built without masks. Give the key from reset too; None allows all."
            )

    def remember(self, action: Array, rows: Array) -> None:
        """Write actions [B, A] into the rows [B, D] that they led to, if the policy wants them."""
        if self.previous_action:
            self.floats(rows)[:, self.previous] = self._action.features(action)

    def feed_back(self, reward: Array | float, done: Array | bool, rows: Array) -> None:
        """In a trial, write rewards and done flags [B] into the rows [B, D] that follow them."""
        if self.in_trials:
            columns = self.floats(rows)[:, self.feedback]
            columns[:, 0], columns[:, 1] = reward, done


def to_numpy(value: Any) -> Any:
    """A tensor as an array, even if it requires a gradient or is on a GPU."""
    return value.numpy(force=True) if hasattr(value, "requires_grad") else value


def lossless(value: Any, dtype: Any) -> Array:
    """`value` as an array. Raises `ValueError` if it could not be cast to `dtype` whole."""
    values = value if type(value) is np.ndarray else np.asarray(to_numpy(value))
    if values.dtype is dtype or values.dtype.kind == dtype.kind == "f":
        return values
    if values.dtype.kind == "c":
        raise ValueError("it is complex. Give its real and imaginary parts")
    if dtype.kind != "f" and not np.can_cast(values.dtype, dtype):
        with np.errstate(invalid="ignore"):
            lost = values[values.astype(dtype) != values]
        if lost.size:
            raise ValueError(
                f"it holds {lost[0]}, which is no {dtype}. Declare the dtype and bounds that it has"
            )
    return values


def space_mismatch(space: spaces.Space[Any], path: Path, error: Exception) -> RunError:
    cause = error if isinstance(error, ValueError) else repr(error)
    return RunError(
        f"The environment's {describe('observation', path)} does not fit its declared space, "
        f"{value_at(space, path)}: {cause}."
    )


def _channels_first(image: Image, pixels: Array) -> Array:
    # A reshape alone would scramble an image whose axes come in another order.
    if pixels.squeeze().shape != tuple(length for length in image.declared if length != 1):
        raise ValueError(f"its shape is {pixels.shape}")
    pixels = pixels.reshape(image.declared)
    return np.moveaxis(pixels, -1, -3) if image.channels_last else pixels


def option_counts(leaf: spaces.Discrete[Any] | spaces.MultiDiscrete) -> Array:
    """How many values each of its elements can take."""
    return np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).astype(np.int64)


def _flat(leaf: Subspace, value: Any, size: int) -> Array:
    if not isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
        return lossless(value, leaf.dtype).reshape(size)
    sizes = option_counts(leaf)
    index = lossless(value, np.dtype(np.int64)).astype(np.int64).reshape(len(sizes))
    index -= np.ravel(leaf.start).astype(np.int64)
    if ((index < 0) | (index >= sizes)).any():
        raise ValueError(f"{value} is out of range")
    one_hot = np.zeros(size, np.float32)
    one_hot[index + np.cumsum(sizes) - sizes] = 1
    return one_hot
