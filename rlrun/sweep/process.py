"""Calling a function in a process of its own, so that neither its crash nor its state gets out.

The process is a fork of this one. So it has torch already, and all that the user's script defined.
It leads a session: signals reach it once, through us, and what it started ends with it.
"""

import atexit
import ctypes
import faulthandler
import gc
import io
import os
import re
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, TextIO, TypeVar

import cloudpickle
from rich.console import Console

from rlrun.config.keys import Config
from rlrun.errors import InputError, RunError, Stopped
from rlrun.run.signals import handling, stop_at_once
from rlrun.system import describe_exit, guard_group, kill, start_child

T = TypeVar("T")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GPU_DRIVERS = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")


def in_own_process(
    call: Callable[[], T],
    config: Config,
    *,
    if_it_dies: Callable[[str], T],
    signals: Sequence[signal.Signals] = STOP_SIGNALS,
) -> T:
    """What `call` returns, or else what `if_it_dies` makes of how its process ended.

    `call` builds the run of `config`, and may raise `InputError`, `RunError` or `Stopped`.
    Any of `signals` is passed on to it, and raises `Stopped` here once it has ended.
    """
    import rlrun.run.launch  # noqa: F401  (torch and the rest, once for all jobs)

    job = _JobProcess(signals)
    with handling(dict.fromkeys(signals, job.pass_on) | {signal.SIGTSTP: job.suspend}):
        status, answer = job.run(call, config)
        if getattr(answer.get("error"), "signal_number", None) == signal.SIGTERM and not job.asked:
            status, answer = -signal.SIGTERM, {}  # meant for this job, and not for the sweep
        if "error" in answer:
            raise answer["error"]
        if not answer:
            Console().show_cursor()  # which its live display had hidden
            answer["value"] = if_it_dies(
                f"Its process {describe_exit(status)} before the job was done."
            )
    if job.asked:
        raise Stopped(job.asked[0])
    return answer["value"]


class _JobProcess:
    """Our side of it."""

    def __init__(self, signals: Sequence[signal.Signals]) -> None:
        self.asked: list[int] = []  # the signals that we have had
        self._signals = signals
        self._pid: Future[int] = Future()

    def pass_on(self, number: int, frame: object) -> None:
        self.asked.append(number)
        self._pid.add_done_callback(lambda pid: kill(pid.result(), number))

    def suspend(self, number: int, frame: object) -> None:
        """Ctrl-Z, and then `fg`."""
        self._pid.add_done_callback(lambda pid: kill(-pid.result(), signal.SIGSTOP))
        with handling({signal.SIGTSTP: signal.SIG_DFL}):  # type: ignore[dict-item]
            signal.raise_signal(signal.SIGTSTP)
        self._pid.add_done_callback(lambda pid: kill(-pid.result(), signal.SIGCONT))

    def run(self, call: Callable[[], object], config: Config) -> tuple[int, dict[str, Any]]:
        """Its exit status, and its answer if it gave one."""
        ours, theirs = Pipe()
        answer: dict[str, Any] = {}
        _flush()
        # A fork has only the thread that made it. A new one has no OpenMP team to wait for.
        with ThreadPoolExecutor(1) as thread, ours, theirs:
            status = thread.submit(self._start_and_wait, call, config, ours, theirs)
            with suppress(EOFError, OSError):
                while not status.done() or ours.poll():
                    if ours.poll(0.1):
                        kind, content = ours.recv()
                        if kind in ("stdout", "stderr"):
                            with suppress(OSError, ValueError):  # the screen is lost, not the job
                                print(content, end="", file=getattr(sys, kind), flush=True)
                        else:
                            answer[kind] = content
            return status.result(), answer

    def _start_and_wait(
        self, call: Callable[[], object], config: Config, ours: Connection, theirs: Connection
    ) -> int:
        signal.pthread_sigmask(signal.SIG_BLOCK, self._signals)  # until it has its own handlers
        # A notebook's streams, or redirected ones, exist only in this process.
        relayed = [n for n in ("stdout", "stderr") if getattr(sys, n) is not vars(sys)[f"__{n}__"]]
        task = (call, self._signals, relayed)
        process = None
        if not _can_fork():  # a new interpreter, at the price of the imports
            message = cloudpickle.dumps((_from_script(config), task))
            process, _ = start_child(_spawned, pipe=(ours, theirs), with_code=False, stdin=None)
            ours.send_bytes(message)
            pid = process.pid
        elif (pid := os.fork()) == 0:
            os.setsid()
            _work(theirs, *task)
        theirs.close()
        self._pid.set_result(pid)
        with guard_group(pid):
            if process:
                return process.wait()
            try:
                return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            except ChildProcessError:  # our caller ignores SIGCHLD, so the status is lost
                return 1


def _can_fork() -> bool:
    """An open GPU does not survive a fork. Nor do JAX, TensorFlow and macOS's own libraries."""
    if sys.platform != "linux" or {"jax", "tensorflow"} & sys.modules.keys():
        return False
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            if str(descriptor.readlink()).startswith(_GPU_DRIVERS):
                return False
    return True


def _from_script(config: Config) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `config` names of the environments that are registered here, and of `__main__`."""
    import gymnasium as gym

    words = set(re.findall(r"[\w.-]+", repr(config)))
    specs = {
        name: spec
        for name, spec in gym.registry.items()
        if words & {spec.name, name.rpartition("/")[2]}
    }
    script = vars(sys.modules["__main__"])
    names = re.findall(r"__main__[.:](\w+)", repr([config, specs]))
    return specs, {name: script[name] for name in names if name in script}


def _spawned(pipe: Connection) -> NoReturn:
    import gymnasium as gym

    (specs, script), task = pipe.recv()
    gym.registry.update(specs)
    vars(sys.modules["__main__"]).update(script)
    _work(pipe, *task)


def _work(
    pipe: Connection,
    call: Callable[[], object],
    signals: Sequence[signal.Signals],
    relayed: list[str],
) -> NoReturn:
    """The job's side. It never returns, since the stack below it is a copy of our parent's."""
    try:
        gc.freeze()  # what exists so far is our parent's to close,
        atexit._clear()  # and to clear up
        faulthandler.enable(2)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        lock = threading.RLock()

        def send(kind: str, content: object) -> None:
            with lock:
                pipe.send((kind, content))

        for name in relayed:
            setattr(sys, name, _Relay(name, getattr(sys, name), send))
        for number in signals:
            signal.signal(number, lambda *_: None)  # for after the call
        answer: tuple[str, object]
        try:
            with handling(dict.fromkeys(signals, stop_at_once)):
                signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
                answer = "value", call()
        except (InputError, RunError, KeyboardInterrupt) as error:
            answer = "error", error
        send(*answer)
        atexit._run_exitfuncs()
        for file in gc.get_objects():  # which the user's code may have left open
            if issubclass(type(file), io.IOBase):
                with suppress(Exception):
                    file.flush()
        _flush()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    ctypes.CDLL(None).fflush(None)  # what native code has printed


class _Relay(io.TextIOBase):
    """Stands in for one of our parent's streams."""

    encoding = "utf-8"

    def __init__(self, name: str, stream: TextIO, send: Callable[[str, object], None]) -> None:
        self._name, self._stream, self._send = name, stream, send

    def write(self, text: str) -> int:
        self._send(self._name, text)
        return len(text)

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()
