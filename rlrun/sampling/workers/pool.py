"""A sampler whose environments are spread over workers, wherever those run."""

import functools
import itertools
import logging
import pickle
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError, RunError
from rlrun.marks import Key
from rlrun.sampling.local import EnvCount
from rlrun.sampling.workers import forker
from rlrun.sampling.workers.handle import WorkerHandle
from rlrun.sampling.workers.messages import Collect, Reply, Save, Setup, dumps, pack
from rlrun.sampling.workers.spawner import WorkerSpawner, allow_connections
from rlrun.sampling.workers.user_files import UserFiles
from rlrun.system import usable_cores
from rlrun.types import Actor, Array, Batch, BatchSize, Settings, State

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class WorkerSettings(Settings):
    n_envs: EnvCount
    n_workers: Annotated[Annotated[int, Field(ge=1, le=4096)] | None, Key.ROUNDING]
    spare_workers: Annotated[int, Field(ge=0, le=1024)]
    timeout: Annotated[float, Field(ge=0.1, le=1e6), Key.OPERATIONAL]
    retries: Annotated[int, Field(ge=0, le=1000), Key.OPERATIONAL]

    def __post_init__(self) -> None:
        if self.n_workers and self.n_workers > self.n_envs:
            raise InputError(
                f"sampler.n_workers={self.n_workers} is more than the {self.n_envs} environments. "
                f"Use fewer workers, or in a new run sampler.n_envs={self.n_workers}."
            )
        if self.spare_workers and self.n_envs % (self.n_workers or 1):
            raise InputError(
                "A spare must be able to stand in for any worker, so with sampler.spare_workers, "
                f"sampler.n_workers={self.n_workers} must divide sampler.n_envs={self.n_envs}."
            )

    def count(self, cores: int) -> int:
        """How many workers fill a batch, if there are `cores` for them and the spares."""
        most = max(1, min(cores - self.spare_workers, self.n_envs))
        fitting = (n for n in range(most, 0, -1) if not (self.spare_workers and self.n_envs % n))
        return self.n_workers or next(fitting)


@dataclass(kw_only=True, eq=False)
class ProcessSampler:
    """Workers start when first needed, so that checking a config costs nothing.

    They run on this machine, unless a subclass overrides `_user_files` and `_make_spawner`.
    """

    env: EnvFactory
    spaces: Spaces
    seed: int
    settings: WorkerSettings

    def __post_init__(self) -> None:
        settings, self.n_envs = self.settings, self.settings.n_envs
        if self.env.is_vector:
            raise InputError(
                f"{self.env.id} is a vector environment, which steps all its copies itself, so "
                "workers cannot share them. Use sampler=local."
            )
        user_files = self._user_files()
        recipe = pack(self.env, self.spaces, user_files)  # now, to refuse what cannot be sent
        self._spawner, cores = self._make_spawner(user_files)
        self._count = settings.count(cores)
        self._setup = Setup(
            user_files=user_files,
            recipe=recipe,
            seed=self.seed,
            n_envs=settings.n_envs,
            envs=range(0),
            threads=max(1, torch.get_num_threads() // self._count),  # the learner waits meanwhile
            generators=GlobalGenerators().state_dict(),
        )
        # Environments are dealt out to workers as evenly as episodes are to environments.
        shares = BatchSize(episodes=settings.n_envs).episodes_each(self._count)
        bounds = itertools.accumulate([0, *shares, *shares[:1] * settings.spare_workers])
        self._shares = list(itertools.starmap(range, itertools.pairwise(bounds)))
        self._saved: list[bytes | None] = [None] * len(self._shares)
        self.workers: list[WorkerHandle] = []
        self.active: list[WorkerHandle] = []  # whose environments filled the last batch, in order
        self._log_once = functools.lru_cache(maxsize=1000)(log.log)  # whichever workers say it

    def _user_files(self) -> UserFiles:
        return UserFiles.here()

    def _make_spawner(self, user_files: UserFiles) -> tuple[WorkerSpawner, int]:
        """With the number of cores that its workers may use."""
        return WorkerSpawner(forker.main), len(usable_cores())

    def warm_up(self) -> float:
        """For the environment's trial to overlap with. Returns the seconds that a step may take."""
        self._spawner.spawn()
        return self.settings.timeout

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        self._start()
        try:
            request = dumps(Collect(actor, size))
        except (pickle.PicklingError, TypeError) as error:
            raise RunError(f"The policy cannot be sent to workers: {error}.") from None
        workers = self.workers
        if size.tasks is not None and self.settings.spare_workers:
            workers = self.active = workers[: self._count]  # each task has its own column
            self._log_once(
                logging.WARNING, "Spare workers stay idle when the algorithm sets the tasks."
            )
        elif size.episodes is not None and self.settings.spare_workers:
            workers = workers[: self._count]
            self._log_once(
                logging.WARNING,
                "Spare workers stay idle when whole episodes are collected, because going on "
                "without the slowest would favour short episodes. Use batch_size.",
            )
        replies = self._ask(workers, request, self._count)
        newcomers = list(replies.keys() - self.active)
        self.active = [worker if worker in replies else newcomers.pop() for worker in self.active]
        return _side_by_side([replies[worker].batch for worker in self.active])

    def state_dict(self) -> State:
        """`envs` is as `sampler=local` saves it, so that any sampler can go on from it."""
        self._start()
        # A straggler is not waited for; an earlier state of its environments will do.
        behind = [w for w in self.workers if w.saved is None or not (w.is_saved or w.busy)]
        self._ask(behind, dumps(Save()), len(behind))
        states = [pickle.loads(worker.saved or b"") for worker in self.workers]
        envs = [env for state in states for env in state["envs"]]
        return {
            "envs": envs[: self.n_envs],
            "spare_envs": envs[self.n_envs :],
            "n_workers": self._count,
            "generators": [state["generators"] for state in states],
        }

    def load_state_dict(self, state: State) -> None:
        assert not self.workers, "a state is loaded before anything is collected"
        before = state.get("n_workers", 1)
        if "n_workers" in state and before != self._count and self.settings.n_workers is None:
            log.warning(
                "With %d workers in place of %d, the run goes on, but not bit for bit.",
                *(self._count, before),
            )
        envs = [*state["envs"], *state.get("spare_envs", [])]
        generators = dict(enumerate(state["generators"] if before == self._count else []))
        self._saved = [
            pickle.dumps({"envs": envs[share.start : share.stop], "generators": generators.get(i)})
            if share.stop <= len(envs)
            else None
            for i, share in enumerate(self._shares)
        ]

    def close(self) -> None:
        workers, self.workers = self.workers, []
        for worker in workers:
            worker.connection.close()
        self._spawner.close()

    def _start(self) -> None:
        if self.workers:
            return
        settings = self.settings
        spares = f", and {settings.spare_workers} to spare" * bool(settings.spare_workers)
        log.info("Workers: %d for %d environments%s.", self._count, self.n_envs, spares)
        allow_connections(len(self._shares))
        # Packed again, with what the trial has found since.
        recipe = pack(self.env, self.spaces, self._setup.user_files)
        replay = self.env.replay_on_resume and self.env.profile.resume != "fresh"
        for number, (share, saved) in enumerate(zip(self._shares, self._saved, strict=True)):
            # The first goes on from the learner's global generators, as `sampler=local` does.
            generators = None if number else self._setup.generators
            worker = WorkerHandle(
                number,
                replace(self._setup, recipe=recipe, envs=share, generators=generators, saved=saved),
                self._spawner,
                timeout=settings.timeout,
                retries=settings.retries,
                replay=replay,
                log_once=self._log_once,
            )
            self.workers.append(worker)
        self.active = self.workers[: self._count]

    def _ask(
        self, workers: list[WorkerHandle], request: bytes, enough: int
    ) -> dict[WorkerHandle, Reply]:
        """The first `enough` replies."""
        for worker in workers:
            worker.assign(request)
        replies: dict[WorkerHandle, Reply] = {}
        while len(replies) < enough:
            busy = {worker.connection: worker for worker in workers if worker.busy}
            now = time.monotonic()
            ready = set(wait(list(busy), min(w.deadline for w in busy.values()) - now))
            for connection, worker in busy.items():
                if connection in ready:
                    if (reply := worker.receive()) and len(replies) < enough:
                        replies[worker] = reply
                elif worker.deadline <= now:
                    worker.restart(hung=True)
        return replies


def _side_by_side(parts: Sequence[Batch | None]) -> Batch:
    batches = [batch for batch in parts if batch]
    length = max(len(batch.reward) for batch in batches)
    return Batch.join([_lengthened(batch, length) for batch in batches], axis=1)


def _lengthened(batch: Batch, length: int) -> Batch:
    """Whole episodes end sooner in some workers. Their last rows repeat, marked as not valid."""
    have = len(batch.reward)
    if have == length:
        return batch

    def pad(array: Array) -> Array:
        last = array[-1:] if have else np.zeros((1, *array.shape[1:]), array.dtype)
        return np.concatenate([array, last.repeat(length - have, axis=0)])

    padded = batch.map(pad)
    for array in (padded.valid, padded.reward, padded.terminated, padded.truncated):
        array[have:] = 0
    for array in padded.info.values():
        array[have:] = np.nan
    return padded
