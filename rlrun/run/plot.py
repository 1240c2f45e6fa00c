"""`plot=true`: a window in which the latest policy plays while the run trains.

The window has a process and an environment of its own, so it can neither change the run nor hold it
up.
"""

import itertools
import logging
import os
import pickle
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection

import numpy as np
import torch

from rlrun.run.loop import Callback, Loop
from rlrun.run.window import Window, WindowClosed
from rlrun.sampling.camera import Camera
from rlrun.sampling.evaluation import EpisodePlan, Evaluator
from rlrun.sampling.workers.messages import dumps
from rlrun.system import start_child
from rlrun.types import Array

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5  # between policies, at least


@dataclass
class Plot(Callback):
    """The run's side."""

    evaluator: Evaluator

    def on_start(self, loop: Loop) -> None:
        self._process, self._connection = start_child(_watch)
        self._open = True

    def on_epoch(self, loop: Loop) -> None:
        """Send the policy, if the window is waiting for one."""
        try:
            if self._open and self._connection.poll():
                self._connection.recv_bytes()
                env = replace(self.evaluator.test_envs(), test_tasks=False)
                policy = loop.algorithm.policy
                title = f"{loop.directory.path.name}, epoch {loop.epoch:,}"
                self._connection.send_bytes(dumps((env, policy.spaces, policy.actor(), title)))
        except (EOFError, OSError):
            self._open = False
            log.info("The window has closed. Training goes on.")

    def on_end(self, loop: Loop) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()


class _Latest:
    """An actor that changes to each new policy as it comes, even in mid-episode."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._fetch()
        self.state_size = self._actor.state_size

    def _fetch(self) -> None:
        try:
            self._connection.send_bytes(b"")
            parcel = self._connection.recv_bytes()
        except (EOFError, OSError):
            os._exit(0)  # the run has gone
        self.env, self.spaces, self._actor, self.title = pickle.loads(parcel)

    def follow(self, window: Window) -> None:
        while True:
            time.sleep(_REFRESH_SECONDS)
            self._fetch()
            window.title = self.title

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self._actor.draw_noise(rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        return self._actor.act(observation, state, noise)


def _watch(connection: Connection) -> None:
    torch.set_num_threads(1)
    latest = _Latest(connection)
    camera, window = Camera(latest.env, latest.spaces), Window(latest.title)
    threading.Thread(target=latest.follow, args=[window], daemon=True).start()
    with suppress(WindowClosed):
        for seed in itertools.count():  # each in a new environment, as training has left them
            for _ in camera.play(
                EpisodePlan(latest.env, latest, seed, [1], stochastic=True), [window]
            ):
                pass
