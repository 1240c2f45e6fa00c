"""Paths as users type them."""

import os
from pathlib import Path

from rlrun.errors import InputError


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
