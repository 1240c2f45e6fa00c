"""The helper of `sampler=process`. It imports torch once, and then each worker is a quick fork.

The standard library's fork server would run the user's script again in every worker, and leaves a
hung one behind when the learner is killed.
"""

import faulthandler
import gc
import os
import signal
import threading
import time
import traceback
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import NoReturn

from rlrun.sampling.workers.spawner import CLOSE_SECONDS, HEARTBEAT, serve
from rlrun.sampling.workers.worker import Worker
from rlrun.system import describe_exit, kill

_LONGEST_INTERVAL = 0.25  # seconds; a heartbeat also shows a busy worker that the run is over


class Forker:
    """Each worker leads a process group, so that a simulator that it started ends with it."""

    def __init__(self, control: Connection) -> None:
        self._control = control
        self._lifeline, self._held = os.pipe()

    def start(self, connection: Connection, timeout: float, replacement: bool) -> int:
        if (pid := os.fork()) == 0:
            self._become_worker(connection, min(timeout / 10, _LONGEST_INTERVAL))
        with suppress(OSError):  # the worker does this too; whichever comes first counts
            os.setpgid(pid, pid)
        connection.close()
        return pid

    def stop(self, handle: int) -> str:
        kill(-handle)
        return describe_exit(os.waitstatus_to_exitcode(os.waitpid(handle, 0)[1]))

    def finish(self, handles: list[int]) -> None:
        deadline = time.monotonic() + CLOSE_SECONDS
        for pid in handles:
            while time.monotonic() < deadline and not os.waitpid(pid, os.WNOHANG)[0]:
                time.sleep(0.005)
            kill(-pid)

    def _become_worker(self, connection: Connection, interval: float) -> NoReturn:
        try:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            faulthandler.enable()  # shows the user's line, if a simulator crashes
            self._control.close()
            os.close(self._held)
            os.register_at_fork(after_in_child=connection.close)  # or our death would go unseen
            threading.Thread(target=self._die_with_forker, daemon=True).start()
            _work(connection, interval)
        except SystemExit as request:
            os._exit(request.code if isinstance(request.code, int) else 1)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _die_with_forker(self) -> None:
        os.read(self._lifeline, 1)
        kill(0)  # its whole group


def _work(connection: Connection, interval: float) -> None:
    worker = Worker(lambda: connection.send_bytes(HEARTBEAT), interval)
    with closing(worker), suppress(EOFError, ConnectionError):
        connection.send_bytes(HEARTBEAT)
        while True:
            connection.send_bytes(worker.answer(connection.recv_bytes()))


def main(control: Connection) -> NoReturn:
    gc.freeze()  # so that collecting garbage does not copy the pages that workers share
    with suppress(EOFError, ConnectionError):
        control.recv()
        serve(control, Forker(control), greeting=None)
    os._exit(0)  # tearing torch down takes longer than all the rest
