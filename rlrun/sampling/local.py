"""`sampler=local`: every environment in the learner's own process."""

import logging
import time
from typing import Annotated

from pydantic import Field

from rlrun.envs.batched.awake import usable_cores
from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.serial import SerialEnvs
from rlrun.envs.spaces import Spaces
from rlrun.envs.trials import Trials
from rlrun.sampling.collector import Collector
from rlrun.types import Actor, Batch, BatchSize, State

log = logging.getLogger(__name__)

EnvCount = Annotated[int, Field(ge=1, le=16_384)]

_ADVISE_AFTER = 5.0  # seconds of sampling
_SLOW_STEP = 2e-4  # seconds
_SLOW_COLLECT = 2e-3  # seconds; below this, passing messages would eat what workers gain


class LocalSampler:
    def __init__(self, *, env: EnvFactory, spaces: Spaces, seed: int, n_envs: EnvCount) -> None:
        self.n_envs, self._replay = n_envs, env.replay_on_resume
        self._collector = Collector(env.group(n_envs, spaces), seed=seed)
        envs = self._collector.envs
        on_one_core = isinstance(envs.envs if isinstance(envs, Trials) else envs, SerialEnvs)
        self._advisor = _Advisor(min(n_envs, len(usable_cores())) if on_one_core else 1)
        # After a run on workers, the environments go on from the first one's global generators.
        # Those wait for a collect, because a resume ends by restoring the learner's own.
        self._inherited: list[State] = []

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        if self._inherited:
            GlobalGenerators().load_state_dict(self._inherited.pop())
        start = time.perf_counter()
        batch = self._collector.share(actor, size, self.n_envs)
        self._advisor.watch(batch, start)
        return batch

    def state_dict(self) -> State:
        return {"envs": self._collector.snapshots(), "generators": list(self._inherited)}

    def load_state_dict(self, state: State) -> None:
        self._inherited = state.get("generators", [])[:1]
        for warning in self._collector.restore(state["envs"], replay=self._replay):
            log.warning(warning)

    def close(self) -> None:
        self._collector.envs.close()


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
        self._steps += int(batch.valid.sum())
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
