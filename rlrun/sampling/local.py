"""`sampler=local`: every environment in the learner's own process."""

import logging
from typing import Annotated

from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.sampling.collector import Collector
from rlrun.types import Actor, Batch, BatchSize, State

log = logging.getLogger(__name__)

EnvCount = Annotated[int, Field(ge=1, le=16_384)]


class LocalSampler:
    def __init__(self, *, env: EnvFactory, spaces: Spaces, seed: int, n_envs: EnvCount) -> None:
        self.n_envs, self._replay = n_envs, env.replay_on_resume
        self._collector = Collector(env.group(n_envs, spaces), seed=seed)

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        if size.episodes is None:
            return self._collector.steps(actor, size.steps_each(self.n_envs))
        pieces = self._collector.episodes(actor, size.episodes_each(self.n_envs))
        return Batch.join(list(pieces), axis=0)

    def state_dict(self) -> State:
        return {"envs": self._collector.snapshots()}

    def load_state_dict(self, state: State) -> None:
        for warning in self._collector.restore(state["envs"], replay=self._replay):
            log.warning(warning)

    def close(self) -> None:
        self._collector.envs.close()
