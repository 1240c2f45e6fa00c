"""Generative adversarial imitation learning: Ho and Ermon (2016).

A discriminator D(s, a) learns the chance that a step is the expert's, and a policy gradient
maximises -log(1 - D) or log D in place of the environment's reward.

The first pays for staying alive and the second for dying, whatever the expert does. So, after
Kostrikov et al. (2019), a termination leads to an absorbing state that D judges like any other.
"""

import math
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from rlrun.algos.policy_gradient import PolicyGradient
from rlrun.algos.ppo import PPO
from rlrun.algos.trpo import TRPO
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.descent import Optimiser
from rlrun.nets.discriminator import Discriminator, Pairs
from rlrun.nets.layers import Activation
from rlrun.sampling.demonstrations import Shown
from rlrun.types import Array, Batch, Metrics, Sampler, State, Width

_RAREST = 1e-5  # terminations for each step; keeps the odds finite for an expert that has none


@dataclass(kw_only=True)
class Adversarial(PolicyGradient):
    """Goes before any policy gradient in a list of bases, and changes only its reward."""

    reuses_batches = False

    shown: Shown
    reward_sign: Literal["positive", "negative"]
    absorbing: bool
    env_reward_weight: NonNegativeFloat
    discriminator_hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE]
    discriminator_activation: Annotated[Activation, Key.ARCHITECTURE]
    discriminator_lr: PositiveFloat
    discriminator_updates: PositiveInt
    discriminator_minibatch_size: PositiveInt

    def __post_init__(self) -> None:
        self.discriminator = Discriminator(
            self.policy, self.discriminator_hidden_sizes, self.discriminator_activation
        ).to(self.policy.inputs.device)
        self._expert = self.discriminator.pairs(self.shown.observation, self.shown.action)
        self._optimiser = Optimiser(
            optimizer="adam",
            optimizer_kwargs={},
            lr=self.discriminator_lr,
            lr_schedule="constant",
            max_grad_norm=None,
        )
        self._optimiser.attach(self.discriminator.parameters(), "algo")
        if self.absorbing and self.discount < 1:
            self.rewards.expect(2 * -math.log(_RAREST) / (1 - self.discount))

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        batch = sampler.collect(self.policy.actor(), self.batch_size)
        observation = batch.observation[batch.valid]
        if not self.policy.inputs.vector_moments.count:  # the discriminator shares them
            self.policy.inputs.update(torch.from_numpy(observation))
        own = self.discriminator.pairs(observation, batch.action[batch.valid])
        metrics = self._discriminate(own, progress)
        reward = self.learned_reward(batch, own)
        metrics["learned_reward"] = float(reward[batch.valid].mean())
        if self.env_reward_weight:
            reward += self.env_reward_weight * batch.reward
        batch = replace(batch, reward=reward)
        with self.normalising(batch, self.discount):
            return metrics | self.learn(batch, progress)

    def _discriminate(self, own: Pairs, progress: float) -> Metrics:
        """Minimise the cross-entropy, with the expert's steps labelled 1."""
        self._optimiser.schedule(progress)
        size, losses, rights = self.discriminator_minibatch_size, [], []
        sign = self.policy.inputs.tensor(np.repeat(np.array([1, -1], np.float32), size))
        for _ in range(self.discriminator_updates):
            drawn = [side.draw(size, self.rng) for side in (self._expert, own)]
            margin = sign * self.discriminator(Pairs(*map(torch.cat, zip(*drawn, strict=True))))
            loss = softplus(-margin).mean()
            self._optimiser.step(loss)
            losses.append(loss.item())
            rights.append(float((margin > 0).float().mean()))
        return {"discriminator_loss": fmean(losses), "discriminator_accuracy": fmean(rights)}

    @torch.no_grad()
    def learned_reward(self, batch: Batch, own: Pairs) -> Array:
        """[T, B]"""
        reward = np.zeros(batch.reward.shape)
        logits = torch.cat([self.discriminator(chunk) for chunk in own.chunks()])
        reward[batch.valid] = self._pay(logits).numpy(force=True)
        if self.absorbing:
            # For that one state the best odds are known: the ratio of how often each enters it.
            ended = batch.terminated & batch.valid
            theirs, ours = self.shown.terminated.mean(), ended[batch.valid].mean()
            each_step = float(self._pay(torch.tensor((theirs + _RAREST) / (ours + _RAREST)).log()))
            reward[ended] += each_step * self.discount / (1 - self.discount)
        return reward

    def _pay(self, logits: Tensor) -> Tensor:
        return softplus(logits) if self.reward_sign == "positive" else -softplus(-logits)

    def networks(self) -> dict[str, nn.Module]:
        return super().networks() | {"discriminator": self.discriminator}

    def state_dict(self) -> State:
        return super().state_dict() | {"discriminator": self._optimiser.state_dict()}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self._optimiser.load_state_dict(state["discriminator"])

    def check(self) -> None:
        super().check()
        if self.absorbing and self.discount == 1:
            raise InputError(
                "An absorbing state pays for ever, so it needs algo.discount below 1. "
                "Lower that, or use algo.absorbing=false."
            )


@dataclass(kw_only=True)
class GAIL(Adversarial, TRPO):
    pass


@dataclass(kw_only=True)
class GailPPO(Adversarial, PPO):
    pass
