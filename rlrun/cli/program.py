"""Commands that a user can paste."""

import os
import shlex
import shutil
import sys
from pathlib import Path


def as_argument(path: Path) -> str:
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))


def program() -> str:
    """What to type to run this same rlrun."""
    script = Path(sys.executable).with_name("rlrun")
    if not script.exists():
        return shlex.join([sys.executable, "-m", "rlrun"])
    if (found := shutil.which("rlrun")) and script.samefile(found):
        return "rlrun"
    nearby = script.is_relative_to(Path.cwd()) and script.parent != Path.cwd()
    return shlex.quote(os.path.relpath(script) if nearby else str(script))


def resume_command(folder: Path, *, needs_trust: bool) -> str:
    return f"{program()} {shlex.quote(f'resume={folder}')}" + " trust=true" * needs_trust
