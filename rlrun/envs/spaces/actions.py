"""Actions as rows of float32: the continuous values first, then one index for each choice."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces.nested import Subspace, assemble, subspaces
from rlrun.errors import InputError
from rlrun.types import Array

MOST_INTEGER_CHOICES = 32  # an integer Box with more values than this is a rounded Gaussian
WIDEST_RANGE = 2e6  # people write huge bounds when they mean none; nothing is scaled to those
MOST_OUTPUTS = 2**20  # of a policy: one for each continuous value, and for each option of a choice


class Continuous:
    """A Box that takes real values, scaled to its bounds and clipped."""

    def __init__(self, space: spaces.Box, scale: float | None) -> None:
        self.space, self.shape = space, space.shape
        self.dtype: np.dtype[Any] = np.dtype(space.dtype)
        self.rounded = self.dtype.kind != "f"
        largest = 2.0**53 if self.rounded else float(np.finfo(self.dtype).max)
        bounds = np.array([space.low.ravel(), space.high.ravel()], np.float64)
        self.low, self.high = bounds.clip(-largest, largest)
        self.size = self.low.size
        half = self.high / 2 - self.low / 2
        self.bounded = np.isfinite(bounds).all(axis=0) & (half <= WIDEST_RANGE / 2)
        self.centre, self.radius = np.zeros(self.size), np.ones(self.size)
        if scale is not None:
            # In Box(5, inf), outputs that began near zero would all be clipped alike.
            nearest_zero = self.centre.clip(self.low, self.high)
            self.centre = np.where(self.bounded, self.high / 2 + self.low / 2, nearest_zero)
            self.radius = np.where(self.bounded, half / scale, 1.0)
        self._scaled = self.centre.any() or (self.radius != 1).any()

    def ends(self) -> Array:
        """[2, size]: the policy outputs that reach the lower and the upper bounds."""
        movable = self.bounded & (self.radius > 0)
        bounds = np.where(movable, [self.low, self.high], 0.0)
        return np.where(
            movable, (bounds - self.centre) / np.where(movable, self.radius, 1), [[-1], [1]]
        )

    def decode(self, values: Array) -> Array:
        if self._scaled:
            values = self.centre + self.radius * values
        values = np.minimum(np.maximum(values, self.low), self.high)
        if self.rounded:  # clipped again, since float64 cannot hold every integer bound
            integers = np.rint(values).astype(self.dtype)
            return integers.clip(self.space.low.ravel(), self.space.high.ravel())
        return values.astype(self.dtype)


class Choices:
    """A space whose every element is one of a few integers."""

    def __init__(self, space: Subspace, start: Any, count: Any) -> None:
        self.shape, self.dtype = space.shape or (), np.dtype(space.dtype)
        self.start = np.broadcast_to(start, self.shape).ravel().astype(np.int64)
        self.counts = np.broadcast_to(count, self.shape).ravel().astype(np.int64)
        self.size = self.start.size

    def decode(self, values: Array) -> Array:
        return (values.astype(np.int64) + self.start).astype(self.dtype)


def _part(space: Subspace, scale: float | None) -> Continuous | Choices:
    if isinstance(space, spaces.Discrete):
        return Choices(space, space.start, space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return Choices(space, space.start, space.nvec)
    if isinstance(space, spaces.MultiBinary):
        return Choices(space, 0, 2)
    if np.dtype(space.dtype).kind != "f":
        counts = space.high.astype(object) - space.low.astype(object) + 1  # which cannot overflow
        if np.all(counts <= MOST_INTEGER_CHOICES):
            return Choices(space, space.low, counts)
    return Continuous(space, scale)


def _fixes_bits(mask: Any, space: spaces.MultiBinary) -> bool:
    """Whether this is Gymnasium's own form of mask: 0 or 1 fixes a bit, and 2 leaves it free."""
    return isinstance(mask, np.ndarray) and mask.dtype == np.int8 and mask.shape == space.shape


class ActionCodec:
    """Turns what a policy draws into members of the environment's action space.

    `scale` is the policy output that reaches a Box's bound; None leaves outputs unscaled.
    """

    def __init__(self, space: spaces.Space[Any], scale: float | None) -> None:
        self.space, self.scale = space, scale
        self._leaves = [leaf for _, leaf in subspaces(space, "action")]
        self.parts = [_part(leaf, scale) for leaf in self._leaves]
        continuous = [part for part in self.parts if isinstance(part, Continuous)]
        choices = [part for part in self.parts if isinstance(part, Choices)]
        self.n_continuous = sum(part.size for part in continuous)
        self.bounded = all(part.bounded.all() for part in continuous)
        self.categories = [int(count) for part in choices for count in part.counts]
        self.size = self.n_continuous + len(self.categories)
        self.n_features = self.n_continuous + sum(self.categories)
        if self.size == 0:
            raise InputError(f"The action space {space} is empty, so there is nothing to learn.")
        if self.n_features > MOST_OUTPUTS:
            raise InputError(
                f"The action space needs {self.n_features:,} outputs of the policy, and the limit "
                f"is {MOST_OUTPUTS:,}. Split a large choice into several, as a MultiDiscrete."
            )

        in_row: list[Continuous | Choices] = [*continuous, *choices]
        starts = np.cumsum([0, *(part.size for part in in_row)]).tolist()
        columns = {part: slice(starts[i], starts[i + 1]) for i, part in enumerate(in_row)}
        self.columns = [columns[part] for part in self.parts]
        self._first_feature = self.n_continuous + np.cumsum([0, *self.categories])[:-1]

    def decode(self, rows: Array) -> list[Any]:
        """Rows [B, A] -> B actions for the environment."""
        members = [
            self._members(leaf, part.decode(rows[:, columns]).reshape(len(rows), *part.shape))
            for leaf, part, columns in zip(self._leaves, self.parts, self.columns, strict=True)
        ]
        if self._leaves[0] is self.space:
            return members[0]
        return [assemble(self.space, iter(values)) for values in zip(*members, strict=True)]

    def decode_flat(self, rows: Array) -> Array:
        """`decode` as one array [B, A], for an action space that is a single vector."""
        return self.parts[0].decode(rows)

    def spanning(self, fractions: Array) -> Array:
        """The continuous values [B, n] that lie these fractions of the way between the bounds.

        Where there are no bounds, -1 and 1 stand in.
        """
        ends = [part.ends() for part in self.parts if isinstance(part, Continuous)]
        low, high = np.concatenate([np.empty((2, 0)), *ends], axis=1)
        return low + fractions * (high - low)

    def at_random(self, fractions: Array, allowed: Array) -> Array:
        """Rows [B, A], from uniform draws [B, n_features] and a mask [B, options] or [B, 0]."""
        values, scores = np.split(fractions, [self.n_continuous], axis=1)
        if allowed.size:
            scores = scores + 2 * allowed
        options = np.split(scores, np.cumsum(self.categories, dtype=int), axis=1)[:-1]
        choices = [part.argmax(axis=1, keepdims=True) for part in options]
        return np.concatenate([self.spanning(values), *choices], axis=1, dtype=np.float32)

    def features(self, rows: Array) -> Array:
        """Rows [B, A] as a network's input [B, n_features], with each choice one-hot."""
        result = np.zeros((len(rows), self.n_features), np.float32)
        result[:, : self.n_continuous] = rows[:, : self.n_continuous]
        chosen = rows[:, self.n_continuous :].astype(np.int64) + self._first_feature
        np.put_along_axis(result, chosen, 1.0, axis=1)
        return result

    def flat_mask(self, mask: Any) -> Array:
        """An `action_mask`, flat or nested like the space, as one flag for every option."""
        flags = np.concatenate([np.empty(0, bool), *self._flags(mask, self.space)])
        if flags.size != sum(self.categories):
            raise InputError(
                f'info["action_mask"] has {flags.size} entries, but {self.space} has '
                f"{sum(self.categories)} options. Give one true or false for each option."
            )
        return flags

    def _flags(self, mask: Any, space: Any) -> Iterator[Array]:
        """Besides plain flags, this reads any mask that `space.sample` takes."""
        if isinstance(mask, Mapping):
            if not isinstance(space, spaces.Dict) or mask.keys() - space.keys():
                raise InputError(
                    f'info["action_mask"] has the keys {list(mask)}, which do not fit {self.space}.'
                )
            for key, child in space.items():
                yield from self._flags(mask.get(key), child)
        elif isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
            alike = isinstance(space, spaces.Tuple) and len(space) == len(mask)
            for i, part in enumerate(mask):
                yield from self._flags(part, space[i] if alike else None)
        elif isinstance(space, spaces.MultiBinary) and _fixes_bits(mask, space):
            yield np.stack([mask != 1, mask != 0], axis=-1).ravel()
        elif mask is not None:
            yield np.ravel(mask) != 0
        elif space is not None:  # None leaves a part of the space free
            parts = (_part(leaf, None) for _, leaf in subspaces(space, "action"))
            yield np.ones(sum(p.counts.sum() for p in parts if isinstance(p, Choices)), bool)

    @staticmethod
    def _members(leaf: Subspace, values: Array) -> list[Any]:
        if isinstance(leaf, spaces.Discrete):
            return list(values)
        return [values[i, ...] for i in range(len(values))]  # arrays, even of shape ()
