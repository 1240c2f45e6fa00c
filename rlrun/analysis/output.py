"""Writing a file that the user asked for."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from rlrun.errors import InputError, RunError
from rlrun.run.directory import RunDirectory
from rlrun.run.files import sync

_RUN_LOGS = ("progress.csv", "episodes.csv")


def check_output(path: Path, suffixes: Collection[str], flag: str = "--out") -> None:
    """Refuse a bad path before any work is done."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{flag} {path} must end in {' or '.join(suffixes)}.")
    try:
        target = path.resolve()
        if target.is_dir():
            raise InputError(f"{flag} {path} is a folder. Give a file's name.")
        if target.name in _RUN_LOGS and RunDirectory(target.parent).exists():
            raise InputError(f"{flag} {path} would replace a run's own log. Choose another name.")
        with tempfile.TemporaryFile(dir=next(p for p in target.parents if p.exists())):
            pass
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another {flag}.") from None


def write_output(path: Path, content: bytes) -> None:
    """Whatever was at `path` stays until the new file is whole."""
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rlrun-", dir=target.parent) as folder:
            (draft := Path(folder, target.name)).write_bytes(content)
            sync(draft)
            draft.replace(target)
    except OSError as error:
        raise RunError(f"Cannot write {path}: {error.strerror}.") from None
