"""`sampler=importance`: each new batch comes with earlier ones, weighted to suit the policy now."""

from collections import deque
from dataclasses import asdict, replace
from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.nets.policy import Policy
from rlrun.sampling.local import EnvCount, LocalSampler
from rlrun.types import Actor, Array, Batch, BatchSize, Fraction, Reused, State


class ImportanceSampler:
    """The actor that it is given must be the policy's own."""

    reuses_batches = True

    def __init__(
        self,
        *,
        env: EnvFactory,
        policy: Policy,
        seed: int,
        n_envs: EnvCount,
        look_back: Annotated[int, Field(ge=1, le=1000)],
        max_weight: Annotated[float, Field(ge=1, le=1e6)],
        min_ess: Fraction,
    ) -> None:
        self.n_envs, self._policy = n_envs, policy
        self._max_weight, self._min_ess = max_weight, min_ess
        self._fresh = LocalSampler(env=env, spaces=policy.spaces, seed=seed, n_envs=n_envs)
        # Each batch, with the log-probabilities of the policy that collected it.
        self._history: deque[tuple[Batch, Array]] = deque(maxlen=look_back)

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        batch = self._fresh.collect(actor, size)
        candidates = [self._weigh(*earlier) for earlier in self._history]
        self._history.append((replace(batch, info={}), self._log_prob(batch)))
        return replace(batch, reused=[old for old in candidates if old.ess >= self._min_ess])

    def _weigh(self, batch: Batch, behaviour: Array) -> Reused:
        weight, ess = episode_weights(
            log_ratio=self._log_prob(batch) - behaviour,
            first=batch.step == 0,
            valid=batch.valid,
            cap=self._max_weight,
        )
        return Reused(batch, weight, ess)

    @torch.no_grad()
    def _log_prob(self, batch: Batch) -> Array:
        tensor = self._policy.inputs.tensor
        arrays = batch.observation, batch.state[0], batch.step == 0
        distribution, _ = self._policy(*map(tensor, arrays))
        return distribution.log_prob(tensor(batch.action)).double().numpy(force=True)

    def state_dict(self) -> State:
        history = [(asdict(batch), log_prob) for batch, log_prob in self._history]
        return self._fresh.state_dict() | {"history": history}

    def load_state_dict(self, state: State) -> None:
        self._fresh.load_state_dict(state)
        self._history.extend((Batch(**batch), log_prob) for batch, log_prob in state["history"])

    def close(self) -> None:
        self._fresh.close()


def episode_weights(
    *, log_ratio: Array, first: Array, valid: Array, cap: float
) -> tuple[Array, float]:
    """Each step's weight: the product of the probability ratios over its episode, up to `cap`.

    `first` marks where episodes begin. Also returns the effective sample size of the uncapped
    weights, (sum w)^2 / sum w^2, on a scale from 0, for a single episode, to 1, for all of them.
    """
    begins = first.copy()
    begins[0] = True
    episode = np.cumsum(begins.T[valid.T]) - 1
    log_weight = np.bincount(episode, log_ratio.T[valid.T])
    weight = np.zeros(log_ratio.shape)
    weight.T[valid.T] = np.exp(np.minimum(log_weight, np.log(cap)))[episode]
    relative = np.exp(log_weight - log_weight.max())
    effective = relative.sum() ** 2 / np.square(relative).sum()
    return weight, float((effective - 1) / max(1, len(relative) - 1))
