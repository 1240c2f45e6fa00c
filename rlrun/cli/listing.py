"""`rlrun list`: the choices in each group, described by the first comment of each file."""

import shutil
import sys
import textwrap
from importlib import resources
from importlib.resources.abc import Traversable

from rlrun.cli.parser import Parser, path
from rlrun.config.keys import GROUPS
from rlrun.errors import InputError, suggest
from rlrun.run.messages import printable

_LISTED = (*GROUPS, "experiment")


def main(words: list[str]) -> None:
    parser = Parser("rlrun list", description="Show the choices in each group.")
    parser.add_argument("group", metavar="GROUP", nargs="?")
    parser.add_argument("--config-dir", metavar="DIR", type=path, help="include your own files")
    options = parser.options(words)
    group, config_dir = options.group, options.config_dir
    if group is not None and group not in _LISTED:
        raise InputError(f"There is no group {group}. {suggest(group, _LISTED)}")
    if config_dir and not config_dir.is_dir():
        raise InputError(f"--config-dir: there is no folder {config_dir}.")
    roots: list[Traversable] = [resources.files("rlrun.configs"), *filter(None, [config_dir])]
    blocks = []
    for name in [group] if group else _LISTED:
        files = {
            file.name.removesuffix(".yaml"): file
            for root in roots
            if (root / name).is_dir()
            for file in (root / name).iterdir()
            if file.name.endswith(".yaml") and not file.name.startswith(("_", "."))
        }
        width = max(map(len, files))
        lines = [
            _entry(f"  {choice:{width}}  ", _summary(files[choice])) for choice in sorted(files)
        ]
        blocks.append("\n".join([f"{name}=", *lines]))
    print(printable("\n\n".join(blocks)))


def _entry(label: str, summary: str) -> str:
    """Wrapped for a terminal, and one line for a pipe."""
    if not summary or not sys.stdout.isatty():
        return (label + summary).rstrip()
    width = max(shutil.get_terminal_size().columns, len(label) + 20)
    return textwrap.fill(summary, width, initial_indent=label, subsequent_indent=" " * len(label))


def _summary(file: Traversable) -> str:
    for line in file.read_bytes().decode("utf-8-sig", errors="replace").splitlines():
        if not line.startswith(("# @", "---")):
            return line.removeprefix("#").strip() if line.startswith("#") else ""
    return ""
