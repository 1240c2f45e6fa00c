"""One worker as the learner sees it: one that is replaced, when lost, as if it never had been."""

import logging
import math
import pickle
import time
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

from rlrun.errors import RunError
from rlrun.sampling.workers.messages import Reply, Setup, dumps
from rlrun.sampling.workers.spawner import HEARTBEAT, START_SECONDS, WorkerSpawner

log = logging.getLogger(__name__)

_HEARTBEAT_ALLOWANCE = 1.2  # they come a tenth of the timeout apart, and Ray holds one as long


@dataclass(eq=False)
class _Assignment:
    request: bytes
    outcome: int | None = None  # a checksum of what it gave, once it has been done


class WorkerHandle:
    """A worker's state is its last saved one plus the work done since. A new worker gets both."""

    def __init__(
        self,
        number: int,
        setup: Setup,
        spawner: WorkerSpawner,
        *,
        timeout: float,
        retries: int,
        replay: bool,
        log_once: Callable[[int, str], None],
    ) -> None:
        self._setup, self._spawner, self._log_once = setup, spawner, log_once
        self._timeout, self._retries, self._replay = timeout, retries, replay
        first, last = setup.envs[0], setup.envs[-1]
        envs = f"environment {first}" if first == last else f"environments {first} to {last}"
        self._name = f"Worker {number} ({envs})"
        self.saved = setup.saved
        self.since_saved: list[_Assignment] = []
        self._to_do: deque[_Assignment] = deque()  # the first is in the worker's hands
        self._wanted: _Assignment | None = None  # the one whose reply the pool is waiting for
        self._waiting: _Assignment | None = None  # the same, while older ones are being done
        self._losses = 0  # since it last caught up
        self._ready = False
        self.deadline = math.inf
        self.connection: Connection
        self._start()

    @property
    def busy(self) -> bool:
        return bool(self._to_do)

    @property
    def is_saved(self) -> bool:
        return self.saved is not None and not self.since_saved

    def assign(self, request: bytes) -> None:
        """Replies to earlier requests are no longer wanted."""
        self._wanted = self._waiting = _Assignment(request)
        if not self.busy:
            self._send_next()

    def receive(self) -> Reply | None:
        """Call when the connection is readable. Returns the wanted reply, once it has come."""
        try:
            message = self.connection.recv_bytes()
        except (EOFError, OSError) as error:
            self.restart(hung=isinstance(error, BlockingIOError))
            return None
        self.deadline = time.monotonic() + _HEARTBEAT_ALLOWANCE * self._timeout
        if message == HEARTBEAT:
            if not self._ready:
                self._ready = True
                self._send_next()
            return None
        reply: Reply = pickle.loads(message)
        for level, text in reply.messages:
            self._log_once(level, text)
        if reply.failure:
            raise RunError(f"{self._name} failed:{reply.failure}")
        assignment = self._to_do.popleft()
        self._record(assignment, reply)
        self._send_next()
        return reply if assignment is self._wanted else None

    def _record(self, assignment: _Assignment, reply: Reply) -> None:
        if reply.batch:
            ends = reply.batch.next_observation[-1:], reply.batch.score[-1:]
            outcome = zlib.crc32(b"".join(array.tobytes() for array in ends))
            if assignment.outcome is None:
                self._losses = 0
            elif assignment.outcome != outcome:
                self._log_once(
                    logging.WARNING,
                    "The same seeds and actions gave the new worker other episodes, so the run "
                    "goes on, but not as an undisturbed one would have.",
                )
            assignment.outcome = outcome
        self.since_saved.append(assignment)
        if reply.saved:
            self.saved, self.since_saved = reply.saved, []

    def _start(self) -> None:
        """The worker's first heartbeat says that it is ready for its setup."""
        self._ticket, self.connection = self._spawner.start(
            self._timeout, replacement=self._losses > 0
        )
        self._setting_up = _Assignment(dumps(replace(self._setup, saved=self.saved)))
        self._to_do.appendleft(self._setting_up)
        self._ready = False
        self.deadline = time.monotonic() + max(self._timeout, START_SECONDS)

    def _send_next(self) -> None:
        if not self._to_do and self._waiting:
            self._to_do.append(self._waiting)
            self._waiting = None
        if not self._to_do:
            return
        try:
            self.connection.send_bytes(self._to_do[0].request)
        except OSError as error:
            self.restart(hung=isinstance(error, BlockingIOError))
        else:
            self.deadline = time.monotonic() + _HEARTBEAT_ALLOWANCE * self._timeout

    def restart(self, *, hung: bool) -> None:
        """End the worker, and have a new one do its work again."""
        ending = self._spawner.stop(self._ticket)
        self.connection.close()
        if hung:
            stalled = f"took no step for {self._timeout:g} s (sampler.timeout)"
            ending = stalled if self._ready else "found no place to start in time"
        self._losses += 1
        if self._losses > self._retries:
            raise RunError(
                f"{self._name} {ending}, and sampler.retries={self._retries} allows no further "
                "try at the same work. To debug the environment, run it with sampler=local."
            )
        log.warning(
            "%s %s. A new one is doing its work again (retry %d of %d).",
            *(self._name, ending, self._losses, self._retries),
        )
        if self._to_do[0] is self._setting_up:
            self._to_do.popleft()
        if self._replay:  # a robot must not be sent old actions
            self._to_do.extendleft(reversed(self.since_saved))
        self.since_saved = []
        self._start()
