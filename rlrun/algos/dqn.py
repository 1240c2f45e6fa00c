"""Deep Q-learning: Mnih et al. (2015), with each part of Rainbow (Hessel et al., 2018) as a key.

Moves Q(s, a) towards r + discount * Q'(s', a'), where Q' is a copy that is renewed at intervals.
a' is the best action under Q' or, in double Q-learning (van Hasselt et al., 2016), under Q.
"""

from dataclasses import dataclass

import numpy as np
import torch
from pydantic import PositiveInt
from torch import nn

from rlrun.algos.off_policy import OffPolicy, next_distribution
from rlrun.compile import Scalars, compiled
from rlrun.data.replay import ReplayBatch
from rlrun.nets.distributions import held_rows
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.policy import RandomActor, distribution_of, target_of
from rlrun.nets.q_policy import QHead, QPolicy
from rlrun.types import Actor, Array, AtLeastOne, Fraction, Metrics, Sampler


@dataclass(kw_only=True)
class DQN(OffPolicy):
    policy: QPolicy
    head: QHead
    optimizer: Optimizer
    double: bool
    target_interval: PositiveInt
    final_epsilon: Fraction
    exploration_fraction: Fraction
    random_repeat: AtLeastOne

    def __post_init__(self) -> None:
        super().__post_init__()
        self.target_policy, self.epsilon = target_of(self.policy), 1.0
        self.optimizer.attach(self.policy.trainable(), "algo")

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        """Noisy layers have noise only meanwhile, so that evaluation uses their mean weights."""
        self.policy.draw_layer_noise(self.rng)
        metrics = super().epoch(sampler, progress)
        self.policy.draw_layer_noise(None)
        return metrics | {"epsilon": self.epsilon}

    def update(self, minibatch: ReplayBatch) -> Metrics:
        for network in (self.policy, self.target_policy):
            network.draw_layer_noise(self.rng)
        metrics = compiled(self.gradient_step)(minibatch)
        if self.updates % self.target_interval == 0:
            self.target_policy.load_state_dict(self.policy.state_dict())
        return metrics

    def gradient_step(self, minibatch: ReplayBatch) -> Scalars:
        kind, state = self.policy.representation, minibatch.state
        with torch.no_grad():
            target = next_distribution(self.target_policy, minibatch)
            chooser = next_distribution(self.policy, minibatch) if self.double else target
            next_values = target.of(chooser.best())
        values = distribution_of(self.policy, minibatch.observation, state).of(minibatch.action)
        losses, errors = kind.loss(values, next_values, minibatch.reward, minibatch.discount)
        self.report_errors(errors)
        norm = self.optimizer.step(loss := minibatch.mean(losses))
        return {"loss": loss, "grad_norm": norm, "q_mean": minibatch.plain_mean(kind.mean(values))}

    def schedule(self, progress: float) -> float:
        left = (
            max(0.0, 1 - progress / self.exploration_fraction) if self.exploration_fraction else 0
        )
        self.epsilon = self.final_epsilon + (1 - self.final_epsilon) * left
        return self.optimizer.schedule(progress)

    def exploration_actor(self) -> Actor:
        greedy, random = self.policy.actor(), RandomActor(self.policy.spaces)
        return EpsilonGreedy(greedy, random, self.epsilon, self.random_repeat)

    def networks(self) -> dict[str, nn.Module]:
        # First, so that the statistics which the two share end up as the policy's.
        return {"target_policy": self.target_policy} | super().networks()


@dataclass(frozen=True)
class EpsilonGreedy:
    """A random action is held, as in Dabney et al. (2021), since single ones mostly cancel out.

    The choice to be greedy is held as long, so `epsilon` is still the share of random steps.
    """

    greedy: Actor
    random: RandomActor
    epsilon: float
    repeat: float

    @property
    def state_size(self) -> int:
        return self.greedy.state_size

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        noise = rng.random((steps, 1 + self.random.spaces.action.n_features), np.float32)
        return noise[held_rows(rng, steps, self.repeat)]

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        action, state = self.greedy.act(observation, state, None)
        if noise is not None and np.count_nonzero(explores := noise[:, :1] < self.epsilon):
            action = np.where(
                explores, self.random.act(observation, state, noise[:, 1:])[0], action
            )
        return action, state
