"""Between rows and the environment's own values: one array [N, ...] for each leaf of a space."""

from collections.abc import Iterator, Mapping

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces.actions import ActionCodec, Choices, Continuous
from rlrun.envs.spaces.nested import Path, assemble, subspaces, value_at
from rlrun.envs.spaces.observations import ObservationCodec, option_counts
from rlrun.types import Array

SubspaceArrays = Mapping[Path, Array]


def name_of(role: str, path: Path) -> str:
    """What a file calls one leaf, such as `observation.camera`."""
    return ".".join([role, *map(str, path)])


def observations_of(codec: ObservationCodec, rows: Array) -> SubspaceArrays:
    floats, members = codec.floats(rows), {}
    for image in codec.images:
        pixels, shape = (rows if image.in_bytes else floats)[:, image.columns], image.declared
        if image.channels_last:
            pixels = pixels.reshape(len(rows), *shape[:-3], shape[-1], *shape[-3:-1])
            pixels = np.moveaxis(pixels, -3, -1)
        members[image.path] = pixels.reshape(len(rows), *shape)
    for path, leaf, columns in codec.vectors:
        values = floats[:, columns]
        if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
            one_hots = np.split(values, option_counts(leaf).cumsum()[:-1], axis=1)
            values = np.stack([part.argmax(axis=1) for part in one_hots], 1) + np.ravel(leaf.start)
        members[path] = values.reshape(len(rows), *leaf.shape or ())
    return {
        path: values.astype(value_at(codec.space, path).dtype) for path, values in members.items()
    }


def observation_rows(codec: ObservationCodec, members: SubspaceArrays, mask: Array | None) -> Array:
    """Rows for the policy, from values that may not fit their spaces.

    `mask` [N, options] holds the allowed choices. The previous action is left at zero.
    """
    rows = codec.empty(len(next(iter(members.values()))))
    leaves = [members[path] for path, _ in subspaces(codec.chosen, "observation")]
    for i, row in enumerate(rows):
        observation = assemble(codec.chosen, (values[i] for values in leaves))
        codec.encode_for_policy(observation, {} if mask is None else {"action_mask": mask[i]}, row)
    return rows


def fill_rows(codec: ObservationCodec, members: SubspaceArrays, rows: Array) -> None:
    """All at once, from values that are known to fit their spaces."""
    floats, count = codec.floats(rows), len(rows)
    for view in codec.views:
        for image in view.images:
            pixels = members[image.path]
            pixels = np.moveaxis(pixels, -1, -3) if image.channels_last else pixels
            (rows if image.in_bytes else floats)[:, image.columns] = pixels.reshape(count, -1)
        for path, leaf, columns in view.vectors:
            values = members[path].reshape(count, -1)
            if isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                counts = option_counts(leaf)
                chosen = values.astype(np.int64) - np.ravel(leaf.start) + counts.cumsum() - counts
                values = np.zeros((count, counts.sum()), np.float32)
                np.put_along_axis(values, chosen, 1, axis=1)
            floats[:, columns] = values


def actions_of(codec: ActionCodec, rows: Array) -> SubspaceArrays:
    """Scaled and clipped, as the environment gets them."""
    return {
        path: part.decode(rows[:, columns]).reshape(len(rows), *part.shape)
        for path, part, columns in _parts(codec)
    }


def action_rows(codec: ActionCodec, members: SubspaceArrays) -> Array:
    """The outputs of a policy that come nearest to these actions."""
    rows = np.zeros((len(next(iter(members.values()))), codec.size), np.float32)
    for path, part, columns in _parts(codec):
        values = members[path].reshape(len(rows), part.size)
        if isinstance(part, Choices):
            rows[:, columns] = values.astype(np.int64) - part.start
        else:
            radius = np.where(part.radius > 0, part.radius, 1)
            rows[:, columns] = (values.clip(part.low, part.high) - part.centre) / radius
    return rows


def action_bounds(codec: ActionCodec) -> SubspaceArrays:
    """[2, ...]: the least and the greatest action."""

    def bounds(part: Continuous | Choices) -> Array:
        if isinstance(part, Choices):
            return np.array([part.start, part.start + part.counts - 1]).reshape(2, *part.shape)
        return np.array([part.space.low, part.space.high], np.float64)

    return {path: bounds(part) for path, part, _ in _parts(codec)}


def is_valid_action(actions: Array, bounds: Array) -> Array:
    """Which values an action may have. Continuous ones beyond the bounds are only clipped."""
    if bounds.dtype.kind == "f":
        return np.isfinite(actions)
    return actions == actions.clip(*bounds) // 1


def _parts(codec: ActionCodec) -> Iterator[tuple[Path, Continuous | Choices, slice]]:
    paths = (path for path, _ in subspaces(codec.space, "action"))
    return zip(paths, codec.parts, codec.columns, strict=True)
