"""Every policy-gradient epoch: collect, estimate advantages, improve, fit the baseline.

For learning, a batch is laid out as N sequences of L steps. L is 1 unless the policy is recurrent.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm
from rlrun.compile import Scalar
from rlrun.errors import InputError
from rlrun.maths.optimization import Schedule, flatten, scheduled
from rlrun.maths.returns import advantages, explained_variance, standardised
from rlrun.maths.trees import map_tensors
from rlrun.nets.baselines import Baseline, Points, SharedBaseline
from rlrun.nets.distributions import Distribution
from rlrun.nets.normalizers import per_chunk
from rlrun.nets.policy import Policy
from rlrun.nets.threads import in_two_threads
from rlrun.sampling.importance import with_reused
from rlrun.types import Array, Batch, Fraction, Metrics, Sampler, Settings, State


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
        batch: Batch, layout: Layout, policy: Policy, shared: SharedBaseline | None = None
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

        outputs = in_two_threads(forward, _chunks(observation), heavy=policy.splits_across_threads)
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
            heavy=policy.splits_across_threads,
        )
        return float(sum(totals) / self.weight.sum())


def _chunks(observation: Tensor) -> Iterator[slice]:
    length, count, size = observation.shape
    stride = per_chunk(length * size)
    return (slice(i, i + stride) for i in range(0, count, stride))


@dataclass(frozen=True, kw_only=True)
class Entropy(Settings):
    """`regularized` adds c H to the objective; `max`, to each reward and so to the values."""

    entropy_method: Literal["regularized", "max", "none"]
    entropy_coeff: NonNegativeFloat
    entropy_coeff_schedule: Schedule
    entropy_estimator: Literal["exact", "sampled"]
    entropy_softplus: bool

    def __post_init__(self) -> None:
        if self.entropy_method == "none" and self.entropy_coeff:
            raise InputError(
                f"algo.entropy_method=none contradicts algo.entropy_coeff={self.entropy_coeff}. "
                "Use algo.entropy_method=regularized or max, or algo.entropy_coeff=0."
            )
        if self.entropy_estimator == "sampled" and self.entropy_method != "max":
            raise InputError(
                "algo.entropy_estimator=sampled has a gradient of zero on average, so it cannot "
                "regularise. Use it with algo.entropy_method=max, or use "
                "algo.entropy_estimator=exact."
            )

    def coeff(self, method: str, progress: Scalar) -> Scalar:
        """The coefficient at this point of the run, or 0 if `method` is not the one in use."""
        if method != self.entropy_method:
            return 0.0
        return scheduled(self.entropy_coeff, self.entropy_coeff_schedule, progress)

    def of(self, distribution: Distribution, samples: Samples) -> Tensor:
        """H for each step [L, N]."""
        if self.entropy_estimator == "exact":
            entropy = distribution.entropy()
        else:
            entropy = -distribution.log_prob(samples.action)
        return torch.nn.functional.softplus(entropy) if self.entropy_softplus else entropy

    def bonus(self, new: Distribution, samples: Samples, progress: Scalar) -> Scalar:
        """The term to add to an objective."""
        if self.entropy_method != "regularized" or not self.entropy_coeff:
            return 0.0
        return self.coeff("regularized", progress) * samples.mean(self.of(new, samples))


@dataclass(kw_only=True)
class PolicyGradient(Algorithm):
    """A subclass supplies `improve`."""

    reuses_batches = trains_teams = True

    baseline: Baseline
    discount: Fraction
    gae_lambda: Fraction
    bootstrap_time_limit: Literal["auto", True, False]
    center_adv: bool
    positive_adv: bool
    entropy: Entropy

    def improve(self, samples: Samples, progress: float) -> Metrics:
        """Change the policy so that actions of high advantage become more probable."""
        raise NotImplementedError

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        batch = sampler.collect(self.policy.actor(), self.batch_size)
        with self.normalising(batch, self.discount):
            return self.learn(batch, progress)

    def learn(self, batch: Batch, progress: float) -> Metrics:
        whole, weight, metrics = batch, batch.valid.astype(np.float64), Metrics()
        if reused := getattr(batch, "reused", ()):  # under `sampler=importance`
            whole, weight, metrics = with_reused(batch, reused)
        samples, value, target = self.estimate(whole, weight, progress)
        fresh = np.nonzero(batch.valid)  # the baseline learns from the present policy's steps only
        value, target = value[fresh], target[fresh]
        entropy = float(samples.mean(samples.old.entropy()))
        explained = explained_variance(value, target)
        metrics = {"entropy": entropy, "explained_variance": explained} | metrics
        before = flatten(self.policy.trainable())
        # A narrow start only serves where noise has a cost. It would hide a sparse reward.
        uneventful = not np.ptp(batch.reward[fresh]) and not batch.terminated[fresh].any()
        widened = uneventful and self.policy.widen_spread()
        # With no reward, the advantages are the baseline's errors, which may lead away from a goal
        # that noise would soon find. So noise is tried first, and then they lead further afield.
        waits = not batch.reward[fresh].any() and self.baseline.warmth(progress) < 1
        # With no gradient to follow, momentum alone would still move the weights.
        if not (widened or waits) and (
            samples.advantage.any()
            or self.entropy.entropy_coeff
            or self.baseline.trained_with_policy
        ):
            metrics |= self.improve(samples, progress)
        after = flatten(self.policy.trainable())
        metrics["policy_changed"] = int(not before.equal(after))
        metrics["kl"] = samples.measure_kl(self.policy)
        if not self.baseline.trained_with_policy:
            inputs = self.policy.inputs
            goal, old = inputs.tensor(target).float(), inputs.tensor(value).float()
            metrics |= self.baseline.fit(Points.before(batch, inputs), goal, old, progress)
        return metrics

    def estimate(
        self, batch: Batch, weight: Array, progress: float
    ) -> tuple[Samples, Array, Array]:
        """The samples with their advantages, and the baseline's value and target [T, B]."""
        layout = Layout(batch, self.policy)
        shared = self.baseline.value_head
        samples = Samples.of(batch, layout, self.policy, shared)
        reward = self.rewards(batch.reward)
        if coeff := self.entropy.coeff("max", progress):
            reward = reward + coeff * layout.join(self.entropy.of(samples.old, samples))
        value = layout.join(samples.value) if shared else self._values(batch)
        next_value = self._next_values(batch, value)

        def gae(gae_lambda: float) -> Array:
            return advantages(
                reward=reward,
                value=value,
                next_value=next_value,
                terminated=batch.terminated if self._bootstraps_time_limit() else batch.done,
                done=batch.done,
                discount=self.discount,
                gae_lambda=gae_lambda,
            )

        advantage = gae(self.gae_lambda)
        target = value + (gae(1.0) if self.baseline.fits_whole_returns else advantage)
        samples = replace(
            samples,
            weight=samples.weight * layout.cut(weight),
            advantage=layout.cut(self._centre_and_shift(advantage, weight)),
            value=layout.cut(value),
            target=layout.cut(target),
        )
        return samples, value, target

    def _bootstraps_time_limit(self) -> bool:
        """A baseline that sees the clock has no value to give for a time beyond the limit."""
        if self.bootstrap_time_limit == "auto":
            return not self.baseline.sees_clock
        return self.bootstrap_time_limit

    def _values(self, batch: Batch) -> Array:
        """V(s) [T, B]"""
        value = np.zeros(batch.reward.shape)
        value[batch.valid] = self._predict(Points.before(batch, self.policy.inputs))
        return value

    def _next_values(self, batch: Batch, value: Array) -> Array:
        """V(s') [T, B]. Only where the next row is not s' does that take more work."""
        next_value, valid = np.roll(value, -1, axis=0), batch.valid
        next_value[~valid] = 0
        last = batch.done | ~np.roll(valid, -1, axis=0)  # of an episode, or of its column
        last[-1] = True
        last &= valid
        next_value[last] = self._predict(Points.after(batch, self.policy.inputs, last))
        return next_value

    @torch.no_grad()
    def _predict(self, points: Points) -> Array:
        return torch.cat([*map(self.baseline.predict, points.chunks())]).numpy(force=True)

    def _centre_and_shift(self, advantage: Array, weight: Array) -> Array:
        valid = weight > 0
        if self.center_adv:
            advantage = standardised(advantage, weight)
        if self.positive_adv:
            advantage = advantage - advantage[valid].min()
        return advantage * valid

    def networks(self) -> dict[str, nn.Module]:
        return super().networks() | {"baseline": self.baseline.network}


@dataclass
class AdaptiveFactor:
    """A factor on a setting, from 1. The setting itself stays free for a resume to change."""

    low: float
    high: float
    value: float = 1.0

    def scale(self, factor: float) -> None:
        self.value = min(max(self.value * factor, self.low), self.high)

    def adapt(self, measured: float, target: float, *, tolerance: float, factor: float) -> None:
        """Multiply by `factor` if `measured` is well above `target`, and divide if well below."""
        if measured > target * tolerance:
            self.scale(factor)
        elif measured < target / tolerance:
            self.scale(1 / factor)

    def state_dict(self) -> State:
        return {"value": self.value}

    def load_state_dict(self, state: State) -> None:
        self.value = state["value"]
