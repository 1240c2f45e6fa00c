"""A batch laid out for learning: N sequences of L steps. L is 1 unless recurrent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rlrun.nets.baselines import Baseline
from rlrun.nets.distributions import Distribution, map_tensors
from rlrun.nets.fused.coverage import fusable_cnn
from rlrun.nets.fused.threads import in_two_threads
from rlrun.nets.normalizers import per_chunk
from rlrun.nets.policy import Policy
from rlrun.types import Array, Batch


class Layout:
    """Cuts each environment's steps into sequences, and leaves out those with no valid step."""

    def __init__(self, batch: Batch, policy: Policy) -> None:
        steps, n_envs = batch.valid.shape
        length, self._tensor = min(policy.sequence_length, steps), policy.inputs.tensor
        # For each sequence: how many come before it in its environment, and that environment.
        earlier, envs = np.divmod(np.arange(-(-steps // length) * n_envs), n_envs)
        time = np.arange(length)[:, None] + earlier * length  # [L, N], and may pass the batch's end
        valid = (time < steps) & batch.valid[time.clip(max=steps - 1), envs]
        kept = valid.any(axis=0)
        self._time, self._envs = time.clip(max=steps - 1)[:, kept], envs[kept]
        self._shape, self.valid = batch.valid.shape, valid[:, kept]

    def cut(self, array: Array) -> Tensor:
        """[T, B, ...] -> [L, N, ...], on the policy's device."""
        sequences = self._tensor(array[self._time, self._envs])
        return sequences.float() if sequences.dtype == torch.float64 else sequences

    def join(self, sequences: Tensor) -> Array:
        """[L, N] -> [T, B], with zero at invalid steps."""
        array = np.zeros(self._shape)
        envs = np.broadcast_to(self._envs, self._time.shape)
        array[self._time[self.valid], envs[self.valid]] = sequences.numpy(force=True)[self.valid]
        return array


@dataclass(frozen=True)
class Samples:
    observation: Tensor  # [L, N, D]
    state: Tensor  # [1, N, S] the recurrent state as each sequence begins
    reset: Tensor  # [L, N] where an episode begins
    action: Tensor  # [L, N, A]
    weight: Tensor  # [L, N] each step's share in a mean; 0 for padding
    old: Distribution  # [L, N] the policy before this update
    old_log_prob: Tensor  # [L, N]
    advantage: Tensor  # [L, N]
    value: Tensor  # [L, N] the baseline's prediction
    target: Tensor  # [L, N] and what it should have been

    @staticmethod
    @torch.no_grad()
    def of(
        batch: Batch, layout: Layout, policy: Policy, shared: Baseline | None = None
    ) -> "Samples":
        """The batch as `policy` sees it now. Advantages are still zero, and so are values, unless a
        `shared` baseline gives them in the same pass."""
        observation, action = layout.cut(batch.observation), layout.cut(batch.action)
        state, reset = layout.cut(batch.state)[:1], layout.cut(batch.step == 0)
        weight = policy.inputs.tensor(layout.valid).float()
        zero = torch.zeros_like(weight)

        def forward(i: slice) -> tuple[Distribution, Tensor]:
            inputs = observation[:, i], state[0, i], reset[:, i]
            return shared.with_policy(*inputs) if shared else (policy(*inputs)[0], zero[:, i])

        outputs = in_two_threads(forward, _chunks(observation), heavy=fusable_cnn(policy))
        parts, values = zip(*outputs, strict=True)
        old = map_tensors(lambda *pieces: torch.cat(pieces, 1), *parts)
        log_prob, value = old.log_prob(action), torch.cat(values, 1)
        return Samples(observation, state, reset, action, weight, old, log_prob, zero, value, zero)

    def __len__(self) -> int:
        return self.reset.shape[1]

    def select(self, index: Tensor | slice) -> "Samples":
        """Some of the sequences."""
        if isinstance(index, slice):
            return map_tensors(lambda tensor: tensor[:, index], self)
        return map_tensors(lambda tensor: tensor.index_select(1, index), self)

    def mean(self, values: Tensor) -> Tensor:
        """Of values [L, N]."""
        return (values * self.weight).sum() / self.weight.sum()

    def under(self, policy: Policy) -> Distribution:
        return policy(self.observation, self.state[0], self.reset)[0]

    def ratio(self, new: Distribution) -> Tensor:
        """pi(a|s) / pi_old(a|s)"""
        return (new.log_prob(self.action) - self.old_log_prob).exp()

    def weighted_log_prob(self, new: Distribution) -> Tensor:
        """E[A log pi(a|s)]"""
        return self.mean(self.advantage * new.log_prob(self.action))

    def surrogate(self, new: Distribution) -> Tensor:
        """E[A pi(a|s) / pi_old(a|s)]"""
        return self.mean(self.advantage * self.ratio(new))

    def kl(self, new: Distribution) -> Tensor:
        return self.mean(self.old.kl(new))

    @torch.no_grad()
    def measure_kl(self, policy: Policy) -> float:
        """How far the policy has moved, worked out in pieces that fit in memory."""
        parts = (self.select(index) for index in _chunks(self.observation))
        totals = in_two_threads(
            lambda part: (part.old.kl(part.under(policy)) * part.weight).sum(),
            parts,
            heavy=fusable_cnn(policy),
        )
        return float(sum(totals) / self.weight.sum())


def _chunks(observation: Tensor) -> Iterator[slice]:
    length, count, size = observation.shape
    stride = per_chunk(length * size)
    return (slice(i, i + stride) for i in range(0, count, stride))
