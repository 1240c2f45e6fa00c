"""The inside of a worker: one collector, answering the learner's requests."""

import functools
import logging
import pickle
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from logging.handlers import BufferingHandler
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError, RunError
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.sampling.collector import Collector
from rlrun.sampling.workers.messages import Collect, Reply, Setup, unpack
from rlrun.sampling.workers.spawner import restore_variable

log = logging.getLogger(__name__)

# The learner keeps every request since the last saved state, to do them again if this worker is
# lost. A state goes along with a reply once it costs little beside that work, or frees much memory.
_SAVING_SHARE = 0.02
_MOST_UNSAVED_BYTES = 32_000_000


class Worker:
    """Takes over its process. While it steps, it calls `heartbeat` every `interval` seconds."""

    def __init__(self, heartbeat: Callable[[], object], interval: float) -> None:
        # It starts with the learner's whole path, which would break a simulator's own Python.
        restore_variable("PYTHONPATH")
        self._heartbeat, self._interval, self._last_heartbeat = heartbeat, interval, 0.0
        self._collector: Collector | None = None
        self._saving_seconds = self._unsaved_seconds = 0.0
        self._unsaved_bytes = 0
        self._records = BufferingHandler(sys.maxsize)  # for the learner, which has the screen
        own = logging.getLogger("rlrun")
        own.handlers, own.propagate = [self._records], False
        own.setLevel(logging.INFO)
        warnings.showwarning = lambda message, kind, file, line, *_: log.warning(
            "%s:%d: %s: %s", file, line, kind.__name__, message
        )

    def answer(self, request: bytes) -> bytes:
        self._last_heartbeat = time.monotonic()
        try:
            reply = self._handle(request)
        except (InputError, RunError) as error:
            reply = Reply(failure=f" {error}")
        except Exception:
            reply = Reply(failure=f"\n{traceback.format_exc().rstrip()}")
        records, self._records.buffer = self._records.buffer, []
        reply.messages = [(record.levelno, record.getMessage()) for record in records]
        return pickle.dumps(reply, pickle.HIGHEST_PROTOCOL)

    def close(self) -> None:
        if self._collector:
            self._collector.envs.close()

    def _handle(self, request: bytes) -> Reply:
        start = time.monotonic()
        command = pickle.loads(request)
        if isinstance(command, Setup):
            self._set_up(command)
        if not isinstance(command, Collect):
            return Reply(saved=self._save())
        assert self._collector
        batch = self._collector.collect(command.actor, command.size)
        self._unsaved_seconds += time.monotonic() - start
        self._unsaved_bytes += len(request)
        cheap = self._saving_seconds < _SAVING_SHARE * self._unsaved_seconds
        due = cheap or self._unsaved_bytes > _MOST_UNSAVED_BYTES
        return Reply(batch, self._save() if due else None)

    def _set_up(self, setup: Setup) -> None:
        env, spaces = unpack(setup.recipe, setup.user_files.enter())
        torch.set_num_threads(setup.threads)
        threadpool_limits(setup.threads)
        env.make = self._watched(env.make)  # type: ignore[method-assign]

        generators, first = GlobalGenerators(), setup.envs.start
        generators.seed(derive_seed(setup.seed, Stream.GLOBAL, first))
        if setup.generators:
            generators.load_state_dict(setup.generators)
        envs = env.make_vector(len(setup.envs), spaces, threads=1)
        self._collector = Collector(
            envs, seed=setup.seed, first=first, n_envs=setup.n_envs, on_step=self._pulse
        )
        if setup.saved is None:
            return
        saved = pickle.loads(setup.saved)
        for warning in self._collector.restore(saved["envs"], replay=env.replay_on_resume):
            log.warning(warning)
        if saved["generators"]:
            generators.load_state_dict(saved["generators"])
        else:  # the run had other workers; this one must not repeat their draws
            steps = saved["envs"][0]["steps"]
            generators.seed(derive_seed(setup.seed, Stream.GLOBAL, first, steps))

    def _save(self) -> bytes:
        assert self._collector
        start = time.monotonic()
        state = {"envs": self._collector.snapshots(), "generators": GlobalGenerators().state_dict()}
        saved = pickle.dumps(state, pickle.HIGHEST_PROTOCOL)
        self._saving_seconds = time.monotonic() - start
        self._unsaved_seconds, self._unsaved_bytes = 0.0, 0
        return saved

    def _watched(self, make: Callable[[], Env]) -> Callable[[], Env]:
        """Each environment's own steps count as progress too, so that a long replay is no hang."""

        def pulsing(function: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(function)
            def call(*args: Any, **kwargs: Any) -> Any:
                self._pulse()
                return function(*args, **kwargs)

            return call

        def make_watched() -> Env:
            env: Any = make()
            env.step, env.reset = pulsing(env.step), pulsing(env.reset)
            return env

        return pulsing(make_watched)

    def _pulse(self) -> None:
        if (now := time.monotonic()) - self._last_heartbeat > self._interval:
            self._last_heartbeat = now
            self._heartbeat()
