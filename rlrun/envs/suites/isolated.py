"""An environment in a process of its own, for an emulator that allows only one in each.

This file is also that process's program.
"""

import signal
import subprocess
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym

from rlrun.child import pipe_to_parent, start_child
from rlrun.errors import InputError, RunError

_PATIENCE = 5  # seconds that the process has to end by itself
_SHARED = ("observation_space", "action_space", "metadata", "render_mode")


class Isolated(gym.Env[Any, Any]):
    """Stands for `create()`, which is called in the other process and so must be picklable."""

    def __init__(self, create: Callable[[], gym.Env[Any, Any]]) -> None:
        self._process, self._connection = start_child(__name__)
        try:
            vars(self).update(self._ask(create))
        except BaseException:
            self.close()
            raise

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        return self._ask(("reset", (), {"seed": seed, "options": options}))

    def step(self, action: Any) -> Any:
        return self._ask(("step", (action,), {}))

    def render(self) -> Any:
        return self._ask(("render", (), {}))

    def close(self) -> None:
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_PATIENCE)
        self._process.kill()
        self._process.wait()

    def _ask(self, request: object) -> Any:
        try:
            self._connection.send(request)
            answer = self._connection.recv()
        except (EOFError, OSError):
            self.close()
            status = self._process.returncode
            raise RunError(f"The environment's process ended with status {status}.") from None
        if isinstance(answer, Exception):
            raise answer
        return answer


def _serve(connection: Connection) -> None:
    """Answer until the other end closes, as it does when its process dies."""
    try:
        create = connection.recv()
        with create() as env:
            connection.send({name: getattr(env, name) for name in _SHARED})
            while True:
                method, arguments, keywords = connection.recv()
                connection.send(getattr(env, method)(*arguments, **keywords))
    except InputError as error:
        connection.send(error)
    except Exception:
        with suppress(OSError):  # nobody listens once the other end has closed
            connection.send(RunError(f"The environment failed:\n{traceback.format_exc()}"))


if __name__ == "__main__":
    # A cluster signals every process of a job, and the run needs this one to finish its epoch.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):  # the last is Slurm's notice
        signal.signal(number, signal.SIG_IGN)
    _serve(pipe_to_parent())
