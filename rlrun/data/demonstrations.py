"""Whole episodes, as the environment saw them, in an .npz file. docs/imitation.md has the format.

The file holds the environment's own observations and actions, and no rows. So it means the same
whatever policy or `env.action_scale` reads it.
"""

import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple, NoReturn
from zipfile import BadZipFile

import numpy as np

from rlrun.data.units import function_mismatch, range_mismatch, record_mismatch
from rlrun.envs.spaces import Spaces, nested
from rlrun.envs.spaces.arrays import (
    SubspaceArrays,
    action_bounds,
    action_rows,
    actions_of,
    is_valid_action,
    name_of,
    observation_rows,
    observations_of,
)
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.errors import InputError, RunError
from rlrun.files import write_whole
from rlrun.types import Array, Batch

FORMAT_VERSION = 1
_FLAGS = ("terminated", "truncated")
_EACH_STEP = ("observation", "action", "action_mask", "reward", *_FLAGS)
_UNREADABLE = (BadZipFile, EOFError, MemoryError, RuntimeError, TokenError, ValueError, zlib.error)


class ExpertSteps(NamedTuple):
    """All that a learner is told of N demonstrated steps. It has no reward."""

    observation: Array  # [N, D]
    action: Array  # [N, A]
    step: Array  # [N] steps taken earlier in the episode
    terminated: Array  # [N]


@dataclass(frozen=True)
class Demonstrations:
    arrays: Mapping[str, Array]  # those of the file, without its version
    source: str  # what messages call them

    def __post_init__(self) -> None:
        roles = {name: name.partition(".")[0] for name in self.arrays}
        for role in ("observation", "action"):
            if role not in roles.values():
                self._damaged(f"it has no {role} array")
        for name in _FLAGS:
            if name not in self.arrays or self.arrays[name].ndim != 1:
                self._damaged(f"it has no {name} array, with one flag for each step")
        count = len(self.arrays["terminated"])
        for name, array in self.arrays.items():
            if roles[name] in _EACH_STEP:
                if array.shape[:1] != (count,) or (name == "reward" and array.ndim > 1):
                    self._damaged(f"{name} has shape {array.shape}, and there are {count:,} steps")
                if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
                    self._damaged(f"{name} holds something other than finite numbers")
        if not self._done[-1:].any():
            self._damaged("its last step ends no episode" if count else "it has no steps")

    @staticmethod
    def of(
        batch: Batch, spaces: Spaces, source: str, seeds: Sequence[int] | None = None
    ) -> "Demonstrations":
        """The whole episodes of the first environment, then those of the second, and so on."""
        begun = np.logical_or.accumulate(batch.valid & (batch.step == 0))
        will_end = np.logical_or.accumulate((batch.valid & batch.done)[::-1])[::-1]
        index = np.nonzero((batch.valid & begun & will_end).T)[::-1]
        ends = tuple(axis[batch.done[index]] for axis in index)
        codec, rows = spaces.observation, batch.observation[index]
        arrays = {
            **named("observation", _all_seen(codec, rows)),
            **named("action", actions_of(spaces.action, batch.action[index])),
            **{name: getattr(batch, name)[index] for name in ("reward", *_FLAGS)},
            **named("final_observation", _all_seen(codec, batch.next_observation[ends])),
            **named("action_bounds", action_bounds(spaces.action)),
        }
        if codec.masked:
            arrays["action_mask"] = codec.floats(rows)[:, codec.mask] != 0
        if seeds is not None:
            assert len(seeds) == len(ends[0])
            arrays["seed"] = np.array(seeds, np.int64)
        return Demonstrations(arrays, source)

    @property
    def _done(self) -> Array:
        return np.logical_or(*(self.arrays[name] for name in _FLAGS))

    def __str__(self) -> str:
        episodes = int(self._done.sum())
        text = f"{episodes:,} episode{'s' * (episodes != 1)}, {len(self._done):,} steps"
        if "reward" in self.arrays:
            text += f", mean return {self.arrays['reward'].sum(dtype=float) / episodes:,.1f}"
        return text

    def content(self) -> bytes:
        with io.BytesIO() as file:
            arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, **self.arrays}
            np.savez_compressed(file, **arrays)
            return file.getvalue()

    def as_rows(self, spaces: Spaces, *, check_units: bool = True) -> ExpertSteps:
        """As rows for a policy with these spaces. Raises `InputError` if they do not fit."""
        codec = spaces.observation
        observations = self._members("observation", observations_of(codec, codec.empty(1)))
        bounds = action_bounds(spaces.action)
        actions = self._members("action", bounds)
        for path, own in bounds.items():
            self._check_actions(path, actions[path], own)
            if check_units:
                self._check_units(path, actions[path], own)
        try:
            mask = self.arrays.get("action_mask") if codec.masked else None
            rows = observation_rows(codec, observations, mask)
        except RunError as error:
            self._misfit(str(error).removeprefix("The environment's "))
        action, time = action_rows(spaces.action, actions), np.arange(len(rows))
        step = time - np.maximum.accumulate(time * np.roll(self._done, 1))
        codec.remember(np.roll(action, 1, axis=0), rows)
        codec.floats(rows)[step == 0, codec.previous] = 0
        return ExpertSteps(rows, action, step, self.arrays["terminated"] != 0)

    def _members(self, role: str, like: SubspaceArrays) -> SubspaceArrays:
        members = {}
        for path, example in like.items():
            if (name := name_of(role, path)) not in self.arrays:
                others = ", ".join(key for key in self.arrays if key.partition(".")[0] == role)
                self._misfit(f"the environment has {name}, and they have only {others}")
            members[path] = self.arrays[name]
            if (theirs := members[path].shape[1:]) != (own := example.shape[1:]):
                self._misfit(f"their {name} has shape {theirs}, and the environment's has {own}")
        return members

    def _check_actions(self, path: nested.Path, actions: Array, own: Array) -> None:
        name, theirs = name_of("action", path), self.arrays.get(name_of("action_bounds", path), own)
        if theirs.shape != own.shape or theirs.dtype.kind not in "iuf":
            self._damaged(f"{name_of('action_bounds', path)} does not go with {name}")
        if not np.allclose(theirs, own):
            self._misfit(f"their {name} is {_span(theirs)}, and the environment's is {_span(own)}")
        if (wrong := ~is_valid_action(actions, own)).any():
            self._misfit(
                f"their {name} holds {actions[wrong][0]}, and the environment's is a whole number "
                + _span(own)
            )

    def _check_units(self, path: nested.Path, actions: Array, own: Array) -> None:
        name = name_of("action", path)
        if evidence := record_mismatch(actions, own):
            self._other_units(name, evidence, "clip them to its bounds")
        unstated = name_of("action_bounds", path)
        if unstated not in self.arrays and (evidence := range_mismatch(actions, own)):
            self._other_units(name, evidence, f"say so with an {unstated} array in the file")

    def check_unclipped(self, asked: Sequence[SubspaceArrays], spaces: Spaces) -> None:
        """Check the units of what a function asked for at each step, before the clipping."""
        for path, bounds in action_bounds(spaces.action).items():
            actions = np.concatenate([members[path] for members in asked])
            if evidence := function_mismatch(actions, bounds, self._done):
                self._other_units(name_of("action", path), evidence, "clip them in the function")

    def _other_units(self, name: str, evidence: str, otherwise: str) -> NoReturn:
        raise InputError(
            f"The demonstrations of {self.source} seem to be in other units than this environment: "
            f"their {name}{evidence}. Convert the actions to the environment's units. If they are "
            f"in those already, {otherwise}."
        )

    def _misfit(self, cause: str) -> NoReturn:
        raise InputError(
            f"The demonstrations of {self.source} do not fit this environment: {cause}. Use the "
            "env= that they were made in, with its wrappers and env.frame_stack."
        )

    def _damaged(self, cause: str) -> NoReturn:
        raise InputError(f"{self.source} cannot be used as demonstrations: {cause}.")


def _all_seen(codec: ObservationCodec, rows: Array) -> SubspaceArrays:
    """With what only critics see, which another policy may."""
    return {path: x for view in codec.views for path, x in observations_of(view, rows).items()}


def named(role: str, members: SubspaceArrays) -> dict[str, Array]:
    """The arrays under the names that they have in a file."""
    return {name_of(role, path): values for path, values in members.items()}


def _span(bounds: Array) -> str:
    ends = [[f"{value:g}" for value in end.ravel()] for end in bounds]
    low, high = (end[0] if len(set(end)) == 1 else f"[{', '.join(end)}]" for end in ends)
    return f"from {low} to {high}"


def save_demonstrations(
    path: Path, batch: Batch, spaces: Spaces, seeds: Sequence[int] | None = None
) -> None:
    """The whole episodes in `batch`, each from step 0 to one that is terminated or truncated.

    They go in the order of their environments, and `seeds` holds the seed of each one's reset.
    """
    write_whole(path, Demonstrations.of(batch, spaces, "The batch", seeds).content())


def load_demonstrations(path: Path) -> Demonstrations:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(archive[name]) for name in archive}
    except (OSError, *_UNREADABLE) as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        raise InputError(
            f"{path} is damaged, or is not an .npz file of plain arrays ({error}). Restore it from "
            "a copy, or make one with rlrun eval --save-episodes."
        ) from None
    version = arrays.pop("format_version", np.array(None))
    if version.shape or version.dtype.kind not in "iu":
        raise InputError(
            f"{path} cannot be used as demonstrations: it has no format_version. Make a file with "
            f"rlrun eval --save-episodes, or give np.savez format_version={FORMAT_VERSION}."
        )
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this rlrun reads up to {FORMAT_VERSION}. "
            "Upgrade rlrun."
        )
    return Demonstrations(arrays, str(path))
