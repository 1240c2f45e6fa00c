"""Checking where a user asks for a file."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from rlrun.errors import InputError
from rlrun.run.directory import EPISODES, PROGRESS, RunDirectory


def check_output(path: Path, suffixes: Collection[str], flag: str = "--out") -> None:
    """Refuse a bad path before any work is done."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{flag} {path} must end in {' or '.join(suffixes)}.")
    try:
        target = path.resolve()
        if target.is_dir():
            raise InputError(f"{flag} {path} is a folder. Give a file's name.")
        if target.name in (PROGRESS, EPISODES) and RunDirectory(target.parent).exists():
            raise InputError(f"{flag} {path} would replace a run's own log. Choose another name.")
        with tempfile.TemporaryFile(dir=next(p for p in target.parents if p.exists())):
            pass
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another {flag}.") from None
