"""Maximising a policy's objective by minibatch gradient steps, as VPG and PPO do."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from rlrun.algos.algorithm import mean_metrics
from rlrun.algos.on_policy import AdaptiveFactor, Entropy, Samples
from rlrun.compile import Scalar, Scalars, compiled
from rlrun.maths.optimization import assign, flatten
from rlrun.nets.baselines import Baseline, squared_error
from rlrun.nets.distributions import Distribution
from rlrun.nets.normalizers import CHUNK
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.nets.policy import Policy
from rlrun.nets.threads import in_two_threads
from rlrun.types import Metrics, Settings, State

# (the policy now, a minibatch, progress) -> what to maximise, and metrics for the log
Objective = Callable[[Distribution, Samples, Scalar], tuple[Tensor, Scalars]]
Gradient = Callable[[Samples], tuple[Tensor, Scalars]]  # of a minibatch's loss, with its metrics

KL_TOLERANCE = 1.5  # how far from `adaptive_lr_kl`, as a factor, before the learning rate changes
LR_FACTOR_LIMIT = 32.0  # and how far it may then stray from `lr`, either way
OVERSHOOT = 2.0  # times `target_kl`, past which `kl_backoff` shortens an update
SHORTENINGS = 3  # at most
EARLY = 0.25  # share of the planned steps; an update that ends before it lowers the learning rate
RECOVERY = 1.25  # and a whole one raises it by this factor, up to `lr`


@dataclass(kw_only=True)
class PolicyUpdater(Settings):
    policy: Policy
    baseline: Baseline
    rng: np.random.Generator
    entropy: Entropy
    optimizer: MinibatchOptimizer
    target_kl: PositiveFloat | None
    kl_backoff: bool
    adaptive_lr_kl: PositiveFloat | None

    def __post_init__(self) -> None:
        parameters = self.policy.trainable()
        if self.baseline.value_head:
            self.baseline.trained_with_policy = True
            parameters += self.baseline.network.parameters()
        self.optimizer.attach(parameters, "algo")
        self._lr_factor = AdaptiveFactor(1 / LR_FACTOR_LIMIT, LR_FACTOR_LIMIT)

    def maximise(self, objective: Objective, samples: Samples, progress: float) -> Metrics:
        """Take a step on each minibatch of each pass, until the KL is past `target_kl`."""
        backoff_kl = self.target_kl if self.kl_backoff else None
        lr_factor = self._lr_factor.value if self.adaptive_lr_kl or backoff_kl else 1.0
        lr, step = self.optimizer.schedule(progress, lr_factor), compiled(self.gradient_step)
        shape, start = (len(samples), len(samples.reset)), flatten(self.optimizer.parameters)
        minibatches = self.optimizer.minibatches(*shape, self.rng)
        rows: list[Metrics] = []
        if self.target_kl:  # the first is always taken
            rows += step.over(samples, islice(minibatches, 1), objective, progress, math.inf)
        later = step.over(samples, minibatches, objective, progress, self.target_kl)
        rows += takewhile(lambda row: row.get("taken", True), later)
        if self.adaptive_lr_kl:
            kl = samples.measure_kl(self.policy)
            self._lr_factor.adapt(kl, self.adaptive_lr_kl, tolerance=KL_TOLERANCE, factor=0.5)
        elif backoff_kl:
            share_kept = self._shorten(samples, start, backoff_kl)
            self._back_off(share_kept, len(rows) / self.optimizer.planned(*shape))
        metrics = mean_metrics(rows) | {"lr": lr, "updates": len(rows)}
        metrics.pop("taken", None)
        return metrics

    def _shorten(self, samples: Samples, start: Tensor, target_kl: float) -> float:
        """The guard sees a step only once it is taken. Returns the share of the update kept."""
        weights, limit = self.optimizer.parameters, OVERSHOOT * target_kl
        end, scale, kl = flatten(weights), 1.0, samples.measure_kl(self.policy)
        for _ in range(SHORTENINGS):
            if kl > limit:
                scale *= math.sqrt(target_kl / kl)  # a small KL is quadratic in the step
                assign(weights, start.lerp(end, scale))
                kl = samples.measure_kl(self.policy)
        if scale < 1 and not kl <= limit:  # discarding it would hide a divergence from the user
            assign(weights, end)
        return scale

    def _back_off(self, share_kept: float, share_taken: float) -> None:
        """Or a rate that is too high for a wide network would end every update at once."""
        if share_kept < 1 or share_taken < EARLY:
            self._lr_factor.scale(min(share_kept, 0.5))
        elif share_taken == 1:
            self._lr_factor.value = min(self._lr_factor.value * RECOVERY, 1.0)

    def gradient_step(
        self, minibatch: Samples, objective: Objective, progress: Scalar, kl_limit: Scalar | None
    ) -> Scalars:
        """With the entropy bonus, and the loss of a value head that shares the policy's trunk."""

        def gradient_of(samples: Samples) -> tuple[Tensor, Scalars]:
            new, value_loss, value_metrics = self._forward(samples)
            gain, metrics = objective(new, samples, progress)
            loss = value_loss - gain - self.entropy.bonus(new, samples, progress)
            metrics |= {"policy_loss": -gain} | value_metrics
            if kl_limit is not None:
                metrics["minibatch_kl"] = samples.kl(new)
            return self.optimizer.gradient_of(loss), metrics

        halved = self.policy.splits_across_threads
        gradient, metrics = _in_halves(gradient_of, minibatch) if halved else gradient_of(minibatch)
        taken = None
        if kl_limit is not None:
            metrics["taken"] = taken = ~(torch.as_tensor(metrics.pop("minibatch_kl")) > kl_limit)
        return metrics | {"grad_norm": self.optimizer.apply_gradient(gradient, when=taken)}

    def _forward(self, samples: Samples) -> tuple[Distribution, Scalar, Scalars]:
        """The policy on `samples`, and the loss of a value head that shares its trunk."""
        if not (head := self.baseline.value_head):
            return samples.under(self.policy), 0.0, {}
        new, value = head.with_policy(samples.observation, samples.state[0], samples.reset)
        loss = samples.mean(squared_error(value, samples.target, samples.value, head.clip_range))
        return new, head.value_coeff * loss, {"value_loss": loss}

    def steps_on(self, size: int) -> int:
        return self.optimizer.steps_on(size)

    def state_dict(self) -> State:
        return {"descent": self.optimizer.state_dict(), "lr_factor": self._lr_factor.value}

    def load_state_dict(self, state: State) -> None:
        self.optimizer.load_state_dict(state["descent"])
        self._lr_factor.value = state["lr_factor"]


def _in_halves(
    gradient_of: Gradient, minibatch: Samples, *, threads: bool = True
) -> tuple[Tensor, Scalars]:
    """A heavy minibatch in two threads. Its loss is a mean, and so is its gradient.

    It is halved again until each piece is small, which is quicker and bounds the memory.
    """
    middle = len(minibatch) // 2
    if not middle or minibatch.observation.numel() <= CHUNK:
        return gradient_of(minibatch)
    halves = minibatch.select(slice(middle)), minibatch.select(slice(middle, None))
    (gradient, metrics), (other, others) = in_two_threads(
        lambda half: _in_halves(gradient_of, half, threads=False), halves, heavy=threads
    )
    share = halves[1].weight.sum() / minibatch.weight.sum()
    means: Scalars = {name: x + share * (others[name] - x) for name, x in metrics.items()}
    return gradient.lerp_(other, share), means
