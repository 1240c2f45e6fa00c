"""Starting, signalling and ending processes.

A child is a plain subprocess, since `multiprocessing` would run the user's script again, and lets
no daemonic worker have children.
"""

import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path, PurePath

import cloudpickle

from rlrun.importer import active_code

_GUARD = 'trap "" TERM USR1 USR2; read -r _; kill -s KILL -- "-$0" 2>/dev/null; rm -rf -- "$@"'


def start_child(
    main: Callable[[Connection], object],
    *,
    pipe: tuple[Connection, Connection] | None = None,
    with_code: bool = True,
    variables: dict[str, str] | None = None,
    cwd: str | None = None,
    stdin: int | None = subprocess.DEVNULL,
) -> tuple[subprocess.Popen[bytes], Connection]:
    """A new interpreter that calls `main` with its end of a pipe. Returns it, and our end.

    It leads a session, and so is out of reach of Ctrl-C even while it starts. `with_code`, it
    imports the same version of the user's code as this process does. `pipe` gives both ends, ours
    first, if they are needed before it starts.
    """
    ours, theirs = pipe or Pipe()
    path = os.pathsep.join(str(Path(folder).resolve()) for folder in sys.path)
    # A file, since a pipe would hold too little until the child had started.
    with theirs, tempfile.TemporaryFile() as file:
        cloudpickle.dump((main, active_code() if with_code else None), file)
        file.seek(0)
        descriptors = [theirs.fileno(), file.fileno()]
        program = f"import {__name__}; {__name__}._child(*{descriptors})"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", program, main.__module__],  # the last names it in `ps`
            stdin=stdin,
            cwd=cwd,
            env=os.environ | (variables or {}) | {"PYTHONPATH": path},
            pass_fds=descriptors,
            start_new_session=True,
        )
    return process, ours


def _child(pipe: int, descriptor: int) -> None:
    os.set_inheritable(pipe, False)  # or a program that it starts would keep the pipe open
    with os.fdopen(descriptor, "rb") as file:
        main, code = pickle.load(file)
    if code:
        code.take_over()
    main(Connection(pipe))


def guard_group(leader: int, *folders: str) -> subprocess.Popen[bytes]:
    """A shell that kills a process group, and then removes `folders`, once its input closes.

    That happens however this process ends, and even if the group has hung in native code.
    """
    command = ["sh", "-c", _GUARD, str(leader), *folders]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def kill(pid: int, number: int = signal.SIGKILL) -> None:
    """As `os.kill`, where a negative `pid` is a process group, but it may have ended already."""
    with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for the dead
        os.kill(pid, number)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"died of signal {-status} ({signal.strsignal(-status)})"


def busy_cores() -> int:
    """How many cores may be kept busy at once. A container's CPU quota may allow fewer."""
    return max(1, int(min(len(usable_cores()), cpu_quota(Path("/")))))


@cache
def cpu_quota(root: Path) -> float:
    """In cores: the tightest limit of this process's control group and those above it."""
    limits, top = [math.inf], root / "sys/fs/cgroup"
    with suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            own = PurePath(group.lstrip("/"))
            for folder in own, *own.parents:
                with suppress(OSError, ValueError):  # it has no such files, or the quota is "max"
                    text = " ".join((top / controllers / folder / n).read_text() for n in names)
                    quota, period = map(int, text.split())
                    limits += [quota / period] * (quota > 0)
    return min(limits)


def usable_cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
