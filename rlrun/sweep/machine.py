"""Jobs that run side by side on one machine: they divide its cores, and stop with their sweep.

All of it rests on file locks, which the system releases however their holder ends.
"""

import fcntl
import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from rlrun.errors import InputError, Stopped
from rlrun.run.signals import GRACE_SECONDS, handling
from rlrun.system import usable_cores

_POLL_SECONDS = 0.1


def _lock(path: Path, mode: int) -> BinaryIO | None:
    """The open file, which holds the lock until it is closed; or None if the lock is taken."""
    file = path.open("a+b")
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _is_held(path: Path) -> bool:
    if file := _lock(path, fcntl.LOCK_SH):
        file.close()
    return file is None


@dataclass(frozen=True)
class Machine:
    folder: Path  # for the locks
    at_once: int  # jobs

    @contextmanager
    def hosting(self) -> Iterator[None]:
        """In the sweep's process. A signal waits for the jobs to save; a second does not."""
        self.folder.mkdir(exist_ok=True)
        if not (lock := _lock(self.folder / "sweep", fcntl.LOCK_EX)):
            raise InputError(f"Another process is running the sweep in {self.folder.parent}.")
        (self.folder / "stop").unlink(missing_ok=True)
        with lock, handling({signal.SIGINT: self._stop, signal.SIGTERM: self._stop}):
            yield

    def _stop(self, number: int, frame: object) -> None:
        if not (self.folder / "stop").exists():
            (self.folder / "stop").touch()
            deadline = time.monotonic() + 2 * GRACE_SECONDS
            while time.monotonic() < deadline and any(map(_is_held, self.folder.glob("seat-*"))):
                time.sleep(_POLL_SECONDS)
        raise Stopped(number)

    def is_stopping(self) -> bool:
        return (self.folder / "stop").exists() or not _is_held(self.folder / "sweep")

    @contextmanager
    def seat(self) -> Iterator[None]:
        """In a job's process. It gets SIGTERM if the sweep stops or dies."""
        for number in itertools.count():
            if lock := _lock(self.folder / f"seat-{number}", fcntl.LOCK_EX):
                break
        assert lock
        done = threading.Event()
        threading.Thread(target=self._watch, args=[done], daemon=True).start()
        try:
            with lock, ExitStack() as stack:
                if sys.platform == "linux":
                    # Physics threads and workers count the cores that they may use, and so follow.
                    cores = usable_cores()
                    shares = min(self.at_once, len(cores))
                    stack.callback(os.sched_setaffinity, 0, cores)
                    os.sched_setaffinity(0, cores[number % shares :: shares])
                if self.is_stopping():
                    raise Stopped(signal.SIGTERM)
                yield
        finally:
            done.set()
            if not _is_held(self.folder / "sweep"):  # the sweep has died
                os._exit(1)  # a launcher's worker would wait for the next job for minutes

    def _watch(self, done: threading.Event) -> None:
        while not done.wait(_POLL_SECONDS):
            if self.is_stopping():
                os.kill(os.getpid(), signal.SIGTERM)
                return
