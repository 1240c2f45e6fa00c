"""The helper process that starts and ends workers, and the learner's line to it.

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
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

from rlrun.errors import RunError

BEAT = b""  # from a worker: "I am ready", and after that "I am still stepping"
START_SECONDS = 120.0  # for a process to start and import torch, on a crowded machine
CLOSE_SECONDS = 2.0  # for environments to close, before their workers are killed
EXIT_SECONDS = 7.0  # for the helper to clear up

_ONE_THREAD = ("OMP", "MKL", "OPENBLAS", "NUMEXPR", "NUMBA")
WORKER_VARIABLES = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {
    "VECLIB_MAXIMUM_THREADS": "1",
    "PYTHONUNBUFFERED": "1",
}
_USERS_PATH = "RLRUN_USERS_PYTHONPATH"
_LOST_WITH_HELPER = "was lost with the process that started it"


class WorkerSpawner:
    """The learner's side. The helper runs `main(control)` of `module`, and first gets `options`."""

    def __init__(self, module: str, options: object) -> None:
        self._module, self._options = module, options
        self._process: subprocess.Popen[bytes] | None = None
        self._tickets = itertools.count()

    def spawn(self) -> None:
        """Let the helper begin its imports, unless it has. It does nothing more until `open`."""
        if self._process:
            return
        self._is_open = False
        self._control, theirs = _pair(START_SECONDS)
        program = (
            "from multiprocessing.connection import Connection; "
            f"from {self._module} import main; main(Connection({theirs.fileno()}))"
        )
        path = os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)
        paths = {"PYTHONPATH": path, _USERS_PATH: os.environ.get("PYTHONPATH", "")}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                stdin=subprocess.DEVNULL,
                cwd="/",  # Ray would put its directory ahead of the installed packages
                env=os.environ | WORKER_VARIABLES | paths,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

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
        if not (self._process and self._is_open):
            self.open()
        ticket = next(self._tickets)
        ours, theirs = _pair(timeout)
        with theirs, suppress(EOFError, OSError):  # if the helper has gone, so has this worker
            self._control.send((ticket, timeout, replacement))
            with _socket_of(self._control) as control:
                socket.send_fds(control, [b"."], [theirs.fileno()])
            self._control.recv()  # macOS can lose a socket that is closed before it has arrived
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
        if (process := self._process) is None:
            return
        self._process = None
        self._control.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(EXIT_SECONDS)
        kill_group(process.pid)
        process.wait()


class Host(Protocol):
    """The helper's side: a place where workers run."""

    def start(self, connection: Connection, timeout: float, replacement: bool) -> Any:
        """Returns a handle for `stop`."""

    def stop(self, handle: Any) -> str: ...

    def finish(self, handles: list[Any]) -> None:
        """Let workers close their environments, and then end them."""


def serve(control: Connection, host: Host, greeting: object) -> None:
    """Obey the learner until it closes the line or dies."""
    learner, workers = os.getppid(), {}
    # Job schedulers signal every process. Workers can be replaced, as long as this one stays.
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # Slurm's notice; workers inherit this
    os.set_inheritable(control.fileno(), False)
    try:
        control.send(greeting)
        while os.getppid() == learner:  # a child of the learner could be holding the line open
            if not control.poll(0.5):
                continue
            match control.recv():
                case ticket, timeout, replacement:
                    with _socket_of(control) as line:
                        handles = socket.recv_fds(line, 1, 1)[1]
                    if not handles:
                        break
                    os.set_inheritable(handles[0], False)
                    control.send("arrived")
                    workers[ticket] = host.start(Connection(handles[0]), timeout, replacement)
                case ticket if ticket in workers:
                    control.send(host.stop(workers.pop(ticket)))
                case _:
                    control.send(_LOST_WITH_HELPER)
    except (EOFError, ConnectionError):
        pass
    finally:
        host.finish(list(workers.values()))


def restore_python_path() -> None:
    """Workers start with the learner's whole path, which would break a simulator's own Python."""
    if _USERS_PATH in os.environ:  # a cluster's workers have their node's variables
        os.environ.pop("PYTHONPATH", None)
        if path := os.environ.pop(_USERS_PATH):
            os.environ["PYTHONPATH"] = path


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for the dead
        os.killpg(leader, signal.SIGKILL)


def allow_connections(count: int) -> None:
    """The usual limit of 1,024 open files is too low for a large cluster."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = count + 256 if hard == resource.RLIM_INFINITY else min(count + 256, hard)
    if 0 < soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _pair(timeout: float) -> tuple[Connection, socket.socket]:
    """Our end gives up on a peer that freezes in the middle of a message."""
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setblocking(True)  # whatever default the user's code has set
    limit = struct.pack("ll", int(timeout), int(timeout % 1 * 1e6))
    for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
        ours.setsockopt(socket.SOL_SOCKET, option, limit)
    return Connection(ours.detach()), theirs


def _socket_of(connection: Connection) -> socket.socket:
    duplicate = socket.socket(fileno=os.dup(connection.fileno()))
    duplicate.setblocking(True)
    return duplicate
