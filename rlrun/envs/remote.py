"""An object in a process of its own."""

import faulthandler
import pickle
import signal
import subprocess
import traceback
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from rlrun.errors import InputError, NotRestored, RunError
from rlrun.system import start_child

_PATIENCE = 5  # seconds that the process has to end by itself


class ProcessLost(RunError):
    pass


class Remote:
    """Stands for `create()`, which has a `close`. Its first `answer` says that it has been made."""

    def __init__(self, create: Callable[[], Any]) -> None:
        try:
            message = cloudpickle.dumps(create)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The environment needs a process of its own, but cannot be sent to one: {error}. "
                "Have the environment make that object itself."
            ) from None
        self.process, self.connection = start_child(_serve)
        with suppress(OSError):  # the answer will tell
            self.connection.send_bytes(message)

    def ask(self, method: str, *arguments: Any, **keywords: Any) -> None:
        with suppress(OSError):
            self.connection.send((method, arguments, keywords))

    def answer(self, timeout: float | None = None) -> Any:
        try:
            if timeout and not self.connection.poll(timeout):
                self.process.kill()
                raise ProcessLost(f"The environment's process gave no answer in {timeout:g} s.")
            answer = self.connection.recv()
        except (EOFError, OSError):
            self.close()
            status = self.process.returncode
            raise ProcessLost(f"The environment's process ended with status {status}.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        self.ask(method, *arguments, **keywords)
        return self.answer()

    def close(self) -> None:
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_PATIENCE)
        self.process.kill()
        self.process.wait()


def _serve(connection: Connection) -> None:
    """Answer until the other end closes, as it does when its process dies."""
    # A cluster signals every process of a job, and the run needs this one to finish its epoch.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):  # the last is Slurm's notice
        signal.signal(number, signal.SIG_IGN)
    faulthandler.enable()
    with suppress(EOFError, ConnectionError):
        served = _attempt(lambda message: pickle.loads(message)(), connection.recv_bytes())
        if isinstance(served, Exception):
            connection.send(served)
            return
        with closing(served):
            connection.send(None)
            while True:
                method, arguments, keywords = connection.recv()
                connection.send(_attempt(getattr(served, method), *arguments, **keywords))


def _attempt(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except (InputError, RunError, NotRestored) as error:
        return error
    except Exception:
        return RunError(f"The environment failed:\n{traceback.format_exc()}")
