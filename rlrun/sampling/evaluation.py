"""Measuring a policy, without touching anything that training uses."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.maths.seeds import Stream, derive_seed
from rlrun.nets.policy import Policy
from rlrun.sampling.collector import Collector
from rlrun.sampling.episodes import ended_episodes, summarise
from rlrun.types import BatchSize, Metrics


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """Every call plays the same episodes, in new environments, with seeds of their own."""

    env: EnvFactory
    seed: int
    n_envs: int  # the most to run at once
    episodes: int
    stochastic: bool

    def __call__(self, policy: Policy) -> Metrics:
        seed, size = derive_seed(self.seed, Stream.EVALUATION), min(self.n_envs, self.episodes)
        quota = BatchSize(episodes=self.episodes).episodes_each(size)
        stochastic = self.stochastic or not policy.has_likeliest_action
        with (
            GlobalGenerators().borrowed(seed),
            closing(self.env.group(size, policy.spaces)) as envs,
        ):
            pieces = Collector(envs, seed=seed).episodes(
                policy.actor(), quota, stochastic=stochastic
            )
            episodes = [episode for piece in pieces for episode in ended_episodes(piece)]
        return summarise(episodes) | {"return_std": float(np.std([e.score for e in episodes]))}
