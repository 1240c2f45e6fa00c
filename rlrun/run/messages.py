"""Messages for the screen and a run's `run.log`, and commands in them that a user can paste."""

import logging
import os
import re
import shlex
import shutil
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from rlrun.errors import InputError, RunError
from rlrun.secrets import redacted

_log = logging.getLogger("rlrun")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` without secrets, or characters that a terminal would obey or cannot encode."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], redacted(text))


def number(value: float) -> str:
    return f"{value:,.1f}" if 10 <= abs(value) < 99_999 else f"{value:.3g}"


def abbreviate(count: float) -> str:
    """Such as 41k or 1.25M."""
    rounded = float(f"{count:.3g}")
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if rounded >= size:
            return f"{rounded / size:g}{letter}"
    return f"{rounded:g}"


def _show(text: str, stream: TextIO) -> None:
    """Losing the screen, as with `| head`, must neither end a run nor change its exit status."""
    try:
        print(printable(text) + "\n", end="", file=stream, flush=True)  # whole, among others'
    except OSError:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
    except RuntimeError:
        pass  # from a signal handler, which has interrupted another print


class _Messages(logging.Handler):
    """Prints each message, and keeps it for the run's log until there is one to write to."""

    def __init__(self, label: str) -> None:
        super().__init__()
        self._prefix = f"[{label}] " * bool(label)
        self.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        self.path: Path | None = None
        self._unwritten: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._unwritten.append(printable(self.format(record)) + "\n")
        self.flush()
        if record.levelno in (logging.INFO, logging.WARNING):  # the caller shows an error
            warning = record.levelno == logging.WARNING
            text = self._prefix + "Warning: " * warning + record.getMessage()
            _show(text, sys.stderr if warning else sys.stdout)

    def flush(self) -> None:
        if self.path:
            with suppress(OSError), self.path.open("a", encoding="utf-8", errors="replace") as file:
                file.writelines(self._unwritten)
            self._unwritten.clear()


@contextmanager
def showing_messages(*, quiet: bool = False, label: str = "") -> Iterator[None]:
    """A `label` begins each message, where several runs share the screen."""
    handler, level, propagate = _Messages(label), _log.level, _log.propagate
    handlers, _log.handlers = _log.handlers, [logging.NullHandler() if quiet else handler]
    _log.setLevel(logging.DEBUG)
    _log.propagate = False
    try:
        yield
    finally:
        _log.handlers, _log.propagate = handlers, propagate
        _log.setLevel(level)


def log_to(path: Path) -> None:
    """Append the messages so far, and all that follow, to a file."""
    for handler in _log.handlers:
        if isinstance(handler, _Messages):
            handler.path = path
            handler.flush()


def explain(error: BaseException) -> None:
    """Show how a command ended. Only an exception that rlrun did not foresee gets a traceback."""
    notes = getattr(error, "__notes__", [])
    if isinstance(error, KeyboardInterrupt):
        text = "\n".join(["Stopped.", *notes])
    elif isinstance(error, InputError | RunError):
        text = "\n".join([f"Error: {error}", *notes])
    else:
        text = "".join(traceback.format_exception(error)).rstrip()
    _show(text, sys.stderr)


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
