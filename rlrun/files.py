"""Writing files so that a crash leaves the old version or the new, and never half of one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from rlrun.errors import InputError, RunError

TEMPORARY = ".tmp"


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """A text file that takes the place of `path` once it is complete."""
    temporary = path.with_name(path.name + TEMPORARY)
    try:
        with temporary.open("w", encoding="utf-8", newline="") as file:
            yield file
        sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    """For a user's own folder: its draft has a name that nothing else there can have."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rlrun-", dir=target.parent) as folder:
            (draft := Path(folder, target.name)).write_bytes(content)
            sync(draft)
            draft.replace(target)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None


def typed_path(text: object, name: str) -> Path:
    """`name` is the key or argument that gave it."""
    if not str(text):
        raise InputError(f"{name} is empty, and needs a path. Is a shell variable unset?")
    path = os.path.expanduser(str(text))  # noqa: PTH111, since Path's raises for an unknown user
    if path.startswith("~") and not os.path.lexists(path):
        user = path[1:].partition("/")[0]
        raise InputError(
            f"{name} is {text}, which starts in the home of {user}, and there is no such user. "
            f"For your own home, write ~/{path[1:]}"
        )
    return Path(path)
