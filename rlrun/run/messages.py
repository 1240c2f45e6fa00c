"""Where rlrun's messages go: the screen, and a run's `run.log`."""

import logging
import os
import re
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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
