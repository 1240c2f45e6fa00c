"""The large pieces of a state, such as a replay buffer's, each in a file of its own.

One that has not changed is a hard link to the last checkpoint's file. So it is not written again,
and yet every checkpoint's folder is whole by itself.
"""

import functools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from rlrun.run import serialization
from rlrun.types import Chunk, State

_FILES = "__chunks__"  # the key that stands in a state for a list of them


class _Written(NamedTuple):
    version: int
    checksum: str
    stamp: tuple[int, int]  # its size and time, which tell if something else has touched it


class ChunkFiles:
    def __init__(self) -> None:
        self.folder: Path | None = None  # of the last checkpoint
        self._written: dict[str, _Written] = {}

    def save_those_in(self, state: Any, folder: Path, name: str, checksums: dict[str, str]) -> Any:
        """Returns `state` with their names in their place, and adds to `checksums`."""
        if type(state) is dict:
            return {
                key: self.save_those_in(value, folder, f"{name}.{key}", checksums)
                for key, value in state.items()
            }
        if not (type(state) is list and state and isinstance(state[0], Chunk)):
            return state
        names = [f"{name}.{number:04d}" for number in range(len(state))]
        for own, chunk in zip(names, state, strict=True):
            checksums[own] = self._save(chunk, folder / f"{own}.pt")
        return {_FILES: names}

    def _save(self, chunk: Chunk, file: Path) -> str:
        known = self._written.get(file.name)
        if self.folder and known and known.version == chunk.version:
            with suppress(OSError):  # it is gone, or the file system has no links
                if _stamp(earlier := self.folder / file.name) == known.stamp:
                    os.link(earlier, file)
                    return known.checksum
        serialization.save(chunk.read(), file)
        self._written[file.name] = _Written(
            chunk.version, serialization.checksum(file), _stamp(file)
        )
        return self._written[file.name].checksum


def with_chunks(state: State, folder: Path) -> Any:
    """`state` as it was before `save_those_in`. Each is read only when it is wanted."""
    if _FILES in state:
        files = (folder / f"{Path(name).name}.pt" for name in state[_FILES])
        return [Chunk(0, functools.partial(serialization.load, file)) for file in files]
    return {key: with_chunks(x, folder) if type(x) is dict else x for key, x in state.items()}


def _stamp(file: Path) -> tuple[int, int]:
    found = file.stat()
    return found.st_size, found.st_mtime_ns
