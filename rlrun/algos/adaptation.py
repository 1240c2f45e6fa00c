"""Learning one task in a few gradient steps, which can themselves be differentiated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.samples import Layout, Samples
from rlrun.errors import InputError
from rlrun.maths.returns import advantages, standardised
from rlrun.nets.adapted import Adapted
from rlrun.nets.baseline import Baseline, Points
from rlrun.nets.distributions import Distribution
from rlrun.nets.linear_baseline import LinearFeatureBaseline
from rlrun.nets.policy import Policy
from rlrun.nets.rewards import RewardScaler
from rlrun.types import Array, Batch, Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class Adaptation(Settings):
    """w' = w + inner_lr * the policy gradient at w. Weights are flat vectors [P]."""

    policy: Policy
    baseline: Baseline
    rewards: RewardScaler
    discount: Fraction
    gae_lambda: Fraction
    center_adv: bool
    inner_lr: PositiveFloat
    inner_steps: PositiveInt
    inner_loss: Literal["vanilla", "surrogate"]

    def __post_init__(self) -> None:
        if type(self.baseline) not in (Baseline, LinearFeatureBaseline):
            raise InputError(
                "MAML fits a baseline to each task's own batch, by least squares. Use "
                "baseline=linear_feature or baseline=zero."
            )

    def under(self, weights: Tensor, samples: Samples) -> Distribution:
        return samples.under(Adapted(self.policy, weights))

    def step(self, weights: Tensor, samples: Samples, *, differentiable: bool) -> Tensor:
        if not differentiable:
            weights = weights.detach().requires_grad_()
        new = self.under(weights, samples)
        gain = samples.weighted_log_prob if self.inner_loss == "vanilla" else samples.surrogate
        (gradient,) = torch.autograd.grad(gain(new), weights, create_graph=differentiable)
        after = weights + self.inner_lr * gradient
        return after if differentiable else after.detach()

    def path(
        self, start: Tensor, rounds: Sequence[Samples], *, differentiable: bool
    ) -> list[Tensor]:
        """`start`, and the weights after a step on each of `rounds`."""
        path = [start]
        for samples in rounds:
            path.append(self.step(path[-1], samples, differentiable=differentiable))
        return path

    def estimate(self, batch: Batch, weights: Tensor) -> list[Samples]:
        """Each task's samples with their advantages. Column i was played with `weights[i]`."""
        reward, zero = self.rewards(batch.reward), np.zeros(batch.reward.shape)

        def gae(value: Array, next_value: Array, gae_lambda: float) -> Array:
            return advantages(
                reward=reward,
                value=value,
                next_value=next_value,
                terminated=batch.done,  # a task is to do well within the time limit
                done=batch.done,
                discount=self.discount,
                gae_lambda=gae_lambda,
            )

        columns = [_column(batch, i) for i in range(len(weights))]
        returns = gae(zero, zero, 1.0)
        values = [self._values(column, returns[:, [i]]) for i, column in enumerate(columns)]
        value, next_value = np.concatenate(values, axis=-1)
        advantage = gae(value, next_value, self.gae_lambda)
        return [
            self._samples(column, weights[i].clone(), advantage[:, [i]])
            for i, column in enumerate(columns)
        ]

    @torch.no_grad()
    def _values(self, task: Batch, returns: Array) -> Array:
        """V(s) and V(s') [2, T, 1], from a baseline that knows this batch of this task alone."""
        values, valid, inputs = np.zeros((2, *returns.shape)), task.valid, self.policy.inputs
        if not isinstance(self.baseline, LinearFeatureBaseline):
            return values
        ended = np.logical_or.accumulate(task.done[::-1])[::-1]  # only these steps have a return
        known = ended if ended.any() else valid
        points = Points.before(task, inputs, known)
        fit = self.baseline.refitted(points, inputs.tensor(returns[known]))
        values[0][valid] = fit.predict(Points.before(task, inputs)).numpy(force=True)
        values[1, :-1] = values[0, 1:]
        cut = valid & ~ended
        values[1][cut] = fit.predict(Points.after(task, inputs, cut)).numpy(force=True)
        return values

    def _samples(self, task: Batch, weights: Tensor, advantage: Array) -> Samples:
        layout = Layout(task, self.policy)
        samples = Samples.of(task, layout, Adapted(self.policy, weights))
        if self.center_adv:
            advantage = standardised(advantage, task.valid)
        return replace(samples, advantage=layout.cut(advantage))


def _column(batch: Batch, env: int) -> Batch:
    return replace(batch, info={}).map(lambda array: array[:, env : env + 1])
