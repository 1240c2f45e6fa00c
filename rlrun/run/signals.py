"""Turning SIGINT and SIGTERM into an orderly stop, and `sys.exit` into a failure."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn

from rlrun.errors import Stopped

log = logging.getLogger(__name__)

GRACE_SECONDS = 10.0
_ECHO_SECONDS = 0.05  # `timeout` and job schedulers signal the process and then its whole group


@contextmanager
def handling(handlers: Mapping[signal.Signals, Callable[[int, Any], None]]) -> Iterator[None]:
    """Only the main thread receives signals, so in any other this does nothing."""
    main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, call) for number, call in handlers.items() if main}
    try:
        yield
    finally:
        for number, call in previous.items():
            signal.signal(number, call)


def stop_at_once(number: int, frame: object) -> NoReturn:
    raise Stopped(number)


@contextmanager
def exit_as_failure() -> Iterator[None]:
    """An environment's `sys.exit()` must neither pass for success nor end a whole sweep."""
    try:
        yield
    except SystemExit as request:
        raise RuntimeError(f"Code in the run called sys.exit({request.code!r}).") from request


class StopRequest:
    """A first signal lets the epoch finish, if it is quick. A second Ctrl-C does not wait."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._when = 0.0
        self._in_epoch = False

    @contextmanager
    def listening(self) -> Iterator[None]:
        handlers = {
            signal.SIGINT: self._ask,
            signal.SIGTERM: self._ask,
            signal.SIGALRM: self._leave,
        }
        with handling(handlers):
            try:
                yield
            finally:
                if self.signal:
                    signal.setitimer(signal.ITIMER_REAL, 0)

    @contextmanager
    def epoch(self) -> Iterator[None]:
        """Only an epoch is abandoned for being slow. A save takes as long as it needs."""
        self._in_epoch = True
        try:
            yield
        finally:
            self._in_epoch = False

    def _ask(self, number: int, frame: object) -> None:
        if self.signal is None:
            self.signal, self._when = number, time.monotonic()
            signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS)
            log.info("Stopping after this epoch. Ctrl-C again leaves at once.")
        elif number == signal.SIGINT and time.monotonic() - self._when > _ECHO_SECONDS:
            raise Stopped(number)

    def _leave(self, number: int, frame: object) -> None:
        if self.signal and self._in_epoch:
            log.warning("The epoch needed more than %g s, so it was abandoned.", GRACE_SECONDS)
            raise Stopped(self.signal)
