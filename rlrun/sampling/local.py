"""`sampler=local`: every environment in the learner's own process."""

import logging
import time
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.envs.vector import Group
from rlrun.marks import Key
from rlrun.sampling.collector import Collector
from rlrun.system import usable_cores
from rlrun.types import Actor, Batch, BatchSize, State

log = logging.getLogger(__name__)

EnvCount = Annotated[int, Field(ge=1, le=16_384), Key.FIXED]

_ADVISE_AFTER = 5.0  # seconds of sampling
_SLOW_STEP = 2e-4  # seconds
_SLOW_COLLECT = 2e-3  # seconds; below this, passing messages would eat what workers gain


class LocalSampler:
    """Environments open when first needed, so that a command that is refused touches none."""

    def __init__(self, *, env: EnvFactory, spaces: Spaces, seed: int, n_envs: EnvCount) -> None:
        self.n_envs, self._env, self._spaces, self._seed = n_envs, env, spaces, seed
        # After a run on workers, the environments go on from the first one's global generators.
        # Those wait for a collect, because a resume ends by restoring the learner's own.
        self._inherited: list[State] = []
        self._envs: Group | None = None
        self._saved: list[State] = []  # to go on from
        self._generators = GlobalGenerators().state_dict()  # for constructors to draw from again

    @cached_property
    def _collector(self) -> Collector:
        if not self._saved:
            return self._open()
        with GlobalGenerators().borrowed(0):
            GlobalGenerators().load_state_dict(self._generators)
            collector = self._open()
            for warning in collector.restore(self._saved, replay=self._env.replay_on_resume):
                log.warning(warning)
        self._saved = []
        return collector

    def _open(self) -> Collector:
        self._envs = envs = self._env.make_vector(self.n_envs, self._spaces)
        self._advisor = _Advisor(min(self.n_envs, len(usable_cores())) if envs.on_one_core else 1)
        return Collector(envs, seed=self._seed)

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        collector = self._collector
        if self._inherited:
            GlobalGenerators().load_state_dict(self._inherited.pop())
        start = time.perf_counter()
        batch = collector.collect(actor, size)
        self._advisor.watch(batch, start)
        return batch

    def state_dict(self) -> State:
        return {"envs": self._collector.snapshots(), "generators": list(self._inherited)}

    def load_state_dict(self, state: State) -> None:
        self._inherited = state["generators"][:1]
        self.close()
        self._saved = state["envs"]

    def close(self) -> None:
        envs, self._envs = self._envs, None
        vars(self).pop("_collector", None)
        if envs:
            envs.close()


class _Advisor:
    """Says once if the run would be much faster with workers on `cores` cores."""

    def __init__(self, cores: int) -> None:
        self._cores, self._silent = cores, cores == 1
        self._begin()

    def _begin(self) -> None:
        self._since = self._seconds = 0.0
        self._steps = self._calls = 0

    def watch(self, batch: Batch, start: float) -> None:
        if self._silent:
            return
        now = time.perf_counter()
        self._since = self._since or start
        self._seconds += now - start
        self._steps += int(np.count_nonzero(batch.valid))
        self._calls += 1
        if self._seconds < _ADVISE_AFTER:
            return
        share, step = self._seconds / (now - self._since), self._seconds / self._steps
        if share > 0.6 and step > _SLOW_STEP and self._seconds / self._calls > _SLOW_COLLECT:
            self._silent = True
            log.info(
                "Sampling takes %.0f%% of the time, at %.1f ms a step on one core. "
                "sampler=process would spread it over %d cores, and a resume may add it.",
                *(100 * share, 1000 * step, self._cores),
            )
        self._begin()
