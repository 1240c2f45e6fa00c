"""The helper process that starts and ends workers, and the learner's connection to it.

It has a session of its own, so a Ctrl-C reaches only the learner, which can then finish its epoch.
It runs no environment, so it is always free to see that the learner has gone, and to clear up.
"""

import itertools
import os
import resource
import signal
import socket
import struct
import subprocess
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe, reduction
from multiprocessing.connection import Connection
from typing import Any, Protocol

from rlrun.errors import RunError
from rlrun.system import kill, start_child

HEARTBEAT = b""  # from a worker: "I am ready", and after that "I am still stepping"
START_SECONDS = 120.0  # for a process to start and import torch, on a crowded machine
CLOSE_SECONDS = 2.0  # for environments to close, before their workers are killed
EXIT_SECONDS = 7.0  # for the helper to clear up

_ONE_THREAD = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
WORKER_VARIABLES = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}
_LOST_WITH_HELPER = "was lost with the process that started it"


class WorkerSpawner:
    """The learner's side. The helper runs `main`, whose first message is `options`."""

    def __init__(self, main: Callable[[Connection], object], options: object = None) -> None:
        self._main, self._options = main, options
        self.process: subprocess.Popen[bytes] | None = None
        self._tickets = itertools.count()

    def spawn(self) -> None:
        """Let the helper begin its imports, unless it has. It does nothing more until `open`."""
        if self.process:
            return
        self._is_open = False
        variables = WORKER_VARIABLES | saved_variable("PYTHONPATH")
        # Away from the user's directory, which Ray would put ahead of the installed packages.
        self.process, self._control = start_child(
            self._main, with_code=False, variables=variables, cwd="/"
        )
        _set_timeout(self._control, START_SECONDS)

    def open(self) -> Any:
        """Start the helper, and return what it says once it is ready."""
        self.spawn()
        self._is_open = True
        try:
            self._control.send(self._options)
            greeting = self._control.recv()
        except (EOFError, OSError):
            greeting = RunError("The process that starts workers ended, or never answered.")
        if isinstance(greeting, Exception):
            self.close()
            raise greeting
        return greeting

    def start(self, timeout: float, *, replacement: bool) -> tuple[int, Connection]:
        """A new worker's ticket and connection. Sending or receiving fails after `timeout`."""
        if not (self.process and self._is_open):
            self.open()
        ticket = next(self._tickets)
        ours, theirs = Pipe()
        _set_timeout(ours, timeout)
        # If the helper has gone, so has this worker.
        with theirs, suppress(OSError, RuntimeError), _socket_of(self._control) as control:
            self._control.send((ticket, timeout, replacement))
            reduction.sendfds(control, [theirs.fileno()])
        return ticket, ours

    def stop(self, ticket: int) -> str:
        """Make sure that a worker has gone, and say how it ended."""
        try:
            self._control.send(ticket)
            return str(self._control.recv())
        except (EOFError, OSError):
            self.close()
            return _LOST_WITH_HELPER

    def close(self) -> None:
        if (process := self.process) is None:
            return
        self.process = None
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS)
        kill(-process.pid)
        process.wait()


class Host(Protocol):
    """The helper's side: a place where workers run."""

    def start(self, connection: Connection, timeout: float, replacement: bool) -> Any:
        """Returns a handle for `stop`."""

    def stop(self, handle: Any) -> str: ...

    def finish(self, handles: list[Any]) -> None:
        """Let workers close their environments, and then end them."""


def serve(control: Connection, host: Host, greeting: object) -> None:
    """Serve the learner until it closes the connection or dies."""
    learner, workers = os.getppid(), {}
    # Job schedulers signal every process. Workers can be replaced, as long as this one stays.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's notice; workers inherit this
    try:
        control.send(greeting)
        while (
            os.getppid() == learner
        ):  # a child of the learner could be holding the connection open
            if not control.poll(0.5):
                continue
            match control.recv():
                case ticket, timeout, replacement:
                    end = reduction.recv_handle(control)
                    os.set_inheritable(end, False)
                    workers[ticket] = host.start(Connection(end), timeout, replacement)
                case ticket if ticket in workers:
                    control.send(host.stop(workers.pop(ticket)))
                case _:
                    control.send(_LOST_WITH_HELPER)
    except (EOFError, ConnectionError):
        pass
    finally:
        host.finish(list(workers.values()))


def saved_variable(name: str) -> dict[str, str]:
    """A variable that keeps the user's own value of another, for `restore_variable`."""
    return {f"RLRUN_USERS_{name}": os.environ.get(name, "")}


def restore_variable(name: str) -> None:
    """Nothing was saved on a cluster, whose workers have their node's variables."""
    if (value := os.environ.pop(f"RLRUN_USERS_{name}", None)) == "":
        os.environ.pop(name, None)
    elif value:
        os.environ[name] = value


def allow_connections(count: int) -> None:
    """The usual limit of 1,024 open files is too low for a large cluster."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count + 256 if hard == resource.RLIM_INFINITY else min(count + 256, hard)
    if 0 < soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _set_timeout(connection: Connection, timeout: float) -> None:
    """So that it gives up on a peer that freezes in the middle of a message."""
    limit = struct.pack("ll", int(timeout), int(timeout % 1 * 1e6))
    with _socket_of(connection) as end:
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            end.setsockopt(socket.SOL_SOCKET, option, limit)


def _socket_of(connection: Connection) -> socket.socket:
    duplicate = socket.socket(fileno=os.dup(connection.fileno()))
    duplicate.setblocking(True)  # whatever default the user's code has set
    return duplicate
