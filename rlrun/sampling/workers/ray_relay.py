"""Workers as Ray actors. For each, a thread carries messages between it and the learner."""

import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import ray
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rlrun.sampling.workers.spawner import CLOSE_SECONDS, HEARTBEAT
from rlrun.system import guard_group

_LOOK_SECONDS = 1.0  # between looks at the cluster, while an actor has no place in it
_PARTING_SECONDS = 1.0  # for a thread to learn that its actor was killed


class _Actor:
    def __init__(self, heartbeats: Queue, key: int, interval: float) -> None:
        from rlrun.sampling.workers.worker import Worker  # the driver has no need of torch

        # A node that is going down does not clear up after its actors. So this shell waits for
        # the actor's end, and then kills any simulator that it started.
        if os.getpgrp() != os.getpid():
            os.setpgid(0, 0)
        self._guard = guard_group(os.getpid())
        self._worker = Worker(lambda: heartbeats.put_nowait(key), interval)

    def ready(self) -> None:
        pass

    def answer(self, request: bytes) -> bytes:
        return self._worker.answer(request)

    def close(self) -> None:
        self._worker.close()


class Relays:
    def __init__(self) -> None:
        self.actor_class = ray.remote(_Actor)
        self.live: dict[int, _Relay] = {}
        # A busy actor can answer no call, so it reports its steps through a queue on this node.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self.heartbeats = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def start(self, connection: Connection, timeout: float, replacement: bool) -> "_Relay":
        relay = _Relay(self, connection, timeout / 10, replacement)
        self.live[id(relay)] = relay
        relay.start()
        return relay

    def stop(self, handle: "_Relay") -> str:
        del self.live[id(handle)]
        handle.kill()
        return handle.ending

    def finish(self, handles: list["_Relay"]) -> None:
        _join(handles, CLOSE_SECONDS)
        for relay in handles:
            relay.kill()
        ray.kill(self.heartbeats.actor)
        # Ray prints an error and exits if a thread is still calling it as it shuts down.
        _join([*handles, self._listener], _PARTING_SECONDS)

    def _listen(self) -> None:
        with suppress(ray.exceptions.RayError):
            while True:
                if relay := self.live.get(self.heartbeats.get()):
                    relay.stepped = True


class _Relay(threading.Thread):
    def __init__(
        self, relays: Relays, connection: Connection, interval: float, replacement: bool
    ) -> None:
        super().__init__(daemon=True)
        self._relays, self._connection = relays, connection
        self._interval, self._replacement = interval, replacement
        self._killed, self.stepped, self.ending = False, False, "died"
        self._actor = self._make_actor(cpus=1)

    def run(self) -> None:
        with self._connection:
            try:
                self._wait_for_a_place()
                self._carry()
            except ray.exceptions.RayError as error:
                self.ending = _describe(error)

    def kill(self) -> None:
        self._killed = True
        ray.kill(self._actor)

    def _make_actor(self, cpus: int) -> Any:
        placed = self._relays.actor_class.options(num_cpus=cpus, scheduling_strategy="SPREAD")
        return placed.remote(self._relays.heartbeats, id(self), self._interval)

    def _wait_for_a_place(self) -> None:
        """A cluster that has lost a node may have no CPU left. Then a replacement shares one."""
        ready = self._actor.ready.remote()
        while self._replacement and not ray.wait([ready], timeout=_LOOK_SECONDS)[0]:
            if ray.cluster_resources().get("CPU", 0) < len(self._relays.live) and not self._killed:
                ray.kill(self._actor)
                self._actor = self._make_actor(cpus=0)
                ready = self._actor.ready.remote()
                break
        ray.get(ready)

    def _carry(self) -> None:
        with suppress(EOFError, ConnectionError):
            self._connection.send_bytes(HEARTBEAT)
            while True:
                reply = self._actor.answer.remote(self._connection.recv_bytes())
                self._connection.send_bytes(self._await(reply))
        ray.get(self._actor.close.remote())

    def _await(self, reply: Any) -> bytes:
        while True:
            with suppress(ray.exceptions.GetTimeoutError):
                return ray.get(reply, timeout=self._interval)
            if self.stepped:
                self.stepped = False
                self._connection.send_bytes(HEARTBEAT)


def _join(threads: Sequence[threading.Thread], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))


def _describe(error: Exception) -> str:
    """Ray's account runs to many lines, of which the last gives the cause."""
    cause = str(error).strip().splitlines()[-1].partition(" Some common causes")[0]
    return f"was lost (Ray says: {cause[:300].rstrip('. ')})"
