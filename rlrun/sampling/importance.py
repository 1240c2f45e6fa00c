"""`sampler=importance`: each new batch comes with earlier ones, weighted to suit the policy now."""

from collections import deque
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field

from rlrun.envs.factory import EnvFactory
from rlrun.nets.policy import Policy
from rlrun.sampling.local import EnvCount, LocalSampler
from rlrun.types import Actor, Array, Batch, BatchSize, Fraction, Metrics, State


class Reused(NamedTuple):
    batch: Batch
    weight: Array  # [T, B] each step's importance weight
    ess: float  # the effective sample size, from 0 for one episode to 1 for all


@dataclass(frozen=True)
class ImportanceBatch(Batch):
    reused: Sequence[Reused] = ()  # earlier experience that is worth learning from again


class ImportanceSampler(LocalSampler):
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
        super().__init__(env=env, spaces=policy.spaces, seed=seed, n_envs=n_envs)
        self._policy, self._max_weight, self._min_ess = policy, max_weight, min_ess
        # Each batch, with the log-probabilities of the policy that collected it.
        self._history: deque[tuple[Batch, Array]] = deque(maxlen=look_back)

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        batch = ImportanceBatch(**vars(super().collect(actor, size)))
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
        return super().state_dict() | {"history": history}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        for batch, log_prob in state["history"]:
            self._history.append((ImportanceBatch(**batch), log_prob))


def with_reused(batch: Batch, reused: Sequence[Reused]) -> tuple[Batch, Array, Metrics]:
    """The batch with the `reused` ones at its right, each step's weight [T, B], and metrics."""
    batches = [batch, *(old.batch for old in reused)]
    weights = [batch.valid, *(old.weight for old in reused)]
    steps = max(map(len, weights))

    def padded(array: Array) -> Array:
        return np.pad(array, [(0, steps - len(array))] + [(0, 0)] * (array.ndim - 1))

    weight = np.concatenate([padded(part) for part in weights], axis=1)
    whole = Batch.join([part.map(padded) for part in batches], axis=1)
    metrics = {
        "reused_steps": sum(int(old.batch.valid.sum()) for old in reused),
        "reused_ess": fmean(old.ess for old in reused),
    }
    # The floor keeps a minibatch of weights too small for float32 from dividing by zero.
    return whole, np.maximum(weight, 1e-20) * whole.valid, metrics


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
