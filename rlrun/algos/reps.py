"""Relative entropy policy search: Peters, Mülling and Altun (2010), in its discounted form.

Finds the distribution over the batch's steps that earns most, stays within max_kl_step of the
batch's own, and obeys the dynamics in the features phi. That gives a step the weight exp(d / eta),
where d = r + discount V(s') - V(s), V = v.phi, and (eta, v) minimise the dual

    g = eta max_kl_step + E[V(s) - discount V(s')] + eta log E[exp(d / eta)].

The policy is then fitted to the weighted steps by maximum likelihood.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import pad

from rlrun.algos.algorithm import Algorithm
from rlrun.algos.on_policy import Layout, Samples
from rlrun.maths.optimization import minimise
from rlrun.types import Array, Batch, Metrics, Sampler


class Dual(NamedTuple):
    reward: Tensor  # [N]
    change: Tensor  # [N, F] discount phi(s') - phi(s)
    share: Tensor  # [N] the batch's own distribution
    epsilon: float

    def errors(self, v: Tensor) -> Tensor:
        return self.reward + self.change @ v

    def __call__(self, eta: Tensor, v: Tensor) -> Tensor:
        log_mean = (self.errors(v) / eta + self.share.log()).logsumexp(0)
        return eta * self.epsilon - self.share @ self.change @ v + eta * log_mean


@dataclass(kw_only=True)
class REPS(Algorithm):
    refuses_baseline = True

    discount: Annotated[float, Field(ge=0, lt=1)]
    max_kl_step: PositiveFloat
    n_features: Annotated[int, Field(ge=1, le=4096)]
    dual_iterations: PositiveInt
    dual_l2: NonNegativeFloat
    lbfgs_iterations: PositiveInt

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        batch = sampler.collect(self.policy.actor(), self.batch_size)
        with self.normalising(batch, self.discount):
            weight = np.zeros(batch.reward.shape)
            shares, metrics = self.solve(self.dual(batch))
            weight[batch.valid] = shares[:-1] / shares[:-1].mean()
            layout = Layout(batch, self.policy)
            samples = replace(Samples.of(batch, layout, self.policy), advantage=layout.cut(weight))
            loss = minimise(
                lambda: -samples.weighted_log_prob(samples.under(self.policy)),
                self.policy.trainable(),
                self.lbfgs_iterations,
            )
            entropy, kl = samples.mean(samples.old.entropy()), samples.measure_kl(self.policy)
        return metrics | {"policy_loss": loss, "entropy": float(entropy), "kl": kl}

    def dual(self, batch: Batch) -> Dual:
        """The last row stands for the discounted time after terminations, which pays nothing."""
        valid, tensor = batch.valid, self.policy.inputs.tensor
        ended = tensor(batch.terminated[valid])
        features = self._draw_features()
        before = features(batch.observation[valid], batch.state[valid])
        after = features(batch.next_observation[valid], batch.next_state[valid])
        change = self.discount * after * ~ended[:, None] - before
        reward = tensor(self.rewards(batch.reward)[valid])
        share = reward.new_ones(len(reward) + 1)
        share[-1] = int(ended.sum()) * self.discount / (1 - self.discount)
        reward, change = pad(reward, (0, 1)), pad(change, (0, 0, 0, 1))
        share /= share.sum()
        # The limit is per real step, or short episodes would put all their weight on a few.
        return Dual(reward, change, share, self.max_kl_step * float(share[:-1].sum()))

    def solve(self, dual: Dual) -> tuple[Array, Metrics]:
        """The new distribution over the dual's rows."""
        # Whitening the features and scaling the reward lets L-BFGS start near the answer.
        centred = dual.change - dual.share @ dual.change
        eigenvalues, axes = torch.linalg.eigh(centred.T @ (dual.share[:, None] * centred))
        kept = eigenvalues > 1e-12 * eigenvalues[-1]
        variance = float(dual.share @ (dual.reward - dual.share @ dual.reward) ** 2)
        unit = math.sqrt(variance) if variance > 1e-12 * dual.reward.square().max() else 1.0
        white = centred @ (axes[:, kept] / eigenvalues[kept].sqrt())
        dual = dual._replace(reward=dual.reward / unit, change=white)
        v = (-(dual.share * dual.reward) @ white).requires_grad_()
        log_eta = v.new_zeros((), requires_grad=True)

        def eta() -> Tensor:
            return log_eta.exp() + 1e-6  # where no step is better than another, it would reach 0

        def loss() -> Tensor:
            return dual(eta(), v) + self.dual_l2 * (eta() ** 2 + eta() ** -2)

        minimise(loss, [log_eta, v], self.dual_iterations)
        with torch.no_grad():
            new = (dual.errors(v) / eta() + dual.share.log()).softmax(0)
            kl = (new.xlogy(new) - new.xlogy(dual.share)).sum()
        per_step = float(kl) * self.max_kl_step / dual.epsilon
        return new.numpy(force=True), {"eta": unit * eta().item(), "sample_kl": per_step}

    def _draw_features(self) -> Callable[[Array, Array], Tensor]:
        """A constant, and random Fourier features of the observation and any recurrent state.

        They fit a value function far better than a polynomial (van Hoof et al., 2015), and drawing
        them anew for each batch keeps their errors from adding up.
        """
        inputs, tensor = self.policy.inputs.critic, self.policy.inputs.tensor
        size = inputs.flat_size + self.policy.state_size
        frequency = self.rng.standard_normal((size, self.n_features), np.float32) / size**0.5
        phase = tensor(self.rng.uniform(0, 2 * math.pi, self.n_features))

        def features(observation: Array, state: Array) -> Tensor:
            vector = inputs(tensor(observation)).flat()
            angle = torch.cat([vector, tensor(state)], 1) @ tensor(frequency)
            return pad((angle + phase).cos(), (1, 0), value=1)

        return features
