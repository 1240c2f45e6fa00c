"""MAML's inner loop: a few differentiable gradient steps on one task, and acting with the result.

Weights are one flat vector [P]: the policy's trainable parameters, end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.samples import Layout, Samples
from rlrun.errors import InputError
from rlrun.maths.optimization import shaped_like
from rlrun.maths.returns import advantages, standardised
from rlrun.nets.baselines import Baseline, Points
from rlrun.nets.distributions import Distribution
from rlrun.nets.fused.actor import StackedActor
from rlrun.nets.fused.coverage import stackable
from rlrun.nets.normalizers import RewardScaler
from rlrun.nets.policy import Policy
from rlrun.types import Actor, Array, Batch, Fraction, Settings


@dataclass(frozen=True, kw_only=True)
class Adaptation(Settings):
    """w' = w + inner_lr * the policy gradient at w."""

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
        if not (self.baseline.is_zero or self.baseline.can_refit):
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
        objective = samples.weighted_log_prob if self.inner_loss == "vanilla" else samples.surrogate
        (gradient,) = torch.autograd.grad(objective(new), weights, create_graph=differentiable)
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
        reward, done = self.rewards(batch.reward), batch.done
        # A task is to do well within the time limit, so no end of an episode bootstraps.
        gae = partial(advantages, reward=reward, terminated=done, done=done, discount=self.discount)
        zero = np.zeros(reward.shape)
        returns = gae(value=zero, next_value=zero, gae_lambda=1.0)
        columns = [batch[:, i : i + 1] for i in range(len(weights))]
        values = [self._values(column, returns[:, [i]]) for i, column in enumerate(columns)]
        value, next_value = np.concatenate(values, axis=-1)
        advantage = gae(value=value, next_value=next_value, gae_lambda=self.gae_lambda)
        return [
            self._samples(column, weights[i].clone(), advantage[:, [i]])
            for i, column in enumerate(columns)
        ]

    @torch.no_grad()
    def _values(self, task: Batch, returns: Array) -> Array:
        """V(s) and V(s') [2, T, 1], from a baseline that knows this batch of this task alone."""
        values, valid, inputs = np.zeros((2, *returns.shape)), task.valid, self.policy.inputs
        if self.baseline.is_zero:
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


class Adapted(Policy):
    """A policy with other `weights` [P]. Gradients flow to those, and to whatever made them."""

    def __init__(self, policy: Policy, weights: Tensor) -> None:
        super().__init__(spaces=policy.spaces, inputs=policy.inputs)
        self.policy, parameters = policy, policy.trainable()
        names = {parameter: name for name, parameter in policy.named_parameters()}
        views = zip(parameters, shaped_like(parameters, weights), strict=True)
        self._weights = {names[parameter]: view for parameter, view in views}
        self.state_size, self.sequence_length = policy.state_size, policy.sequence_length

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        return torch.func.functional_call(self.policy, self._weights, (observation, state, reset))


def adapted_actor(policy: Policy, weights: Tensor) -> Actor:
    """Acts in environment i with `weights[i]`."""
    if stackable(policy):
        parameters: Sequence[Tensor] = policy.trainable()
        views = dict(zip(parameters, shaped_like(parameters, weights), strict=True))
        return StackedActor(policy.inputs, policy.encoder, policy.head, views)
    # Each row is copied, since where it lies in memory can change the rounding.
    return SeparateActors([Adapted(policy, row.clone()).actor() for row in weights])


@dataclass(frozen=True)
class SeparateActors:
    """The plain way: an actor for each environment."""

    actors: Sequence[Actor]

    @property
    def state_size(self) -> int:
        return self.actors[0].state_size

    def for_envs(self, envs: slice) -> Actor:
        return SeparateActors(self.actors[envs])

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self.actors[0].draw_noise(rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        rows = [
            actor.act(observation[[i]], state[[i]], None if noise is None else noise[[i]])
            for i, actor in enumerate(self.actors)
        ]
        actions, states = zip(*rows, strict=True)
        return np.concatenate(actions), np.concatenate(states)
