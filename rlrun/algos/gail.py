"""Generative adversarial imitation learning: Ho and Ermon (2016).

A discriminator D(s, a) learns the chance that a step is the expert's, and a policy gradient
maximises -log(1 - D) or log D in place of the environment's reward.

The first pays for staying alive and the second for dying, whatever the expert does. So, after
Kostrikov et al. (2019), a termination leads to an absorbing state that D judges like any other.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import softplus

from rlrun.algos.algorithm import mean_metrics
from rlrun.algos.on_policy import PolicyGradient
from rlrun.algos.ppo import PPO
from rlrun.algos.trpo import TRPO
from rlrun.compile import Scalars, compiled
from rlrun.data.demonstrations import ExpertSteps
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.arrays import action_rows, actions_of
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.maths.optimization import flatten
from rlrun.maths.trees import map_tensors
from rlrun.nets.encoders import Activation, Encoder, convolutions_to_match, initialised
from rlrun.nets.normalizers import per_chunk
from rlrun.nets.optimizer import Adam
from rlrun.nets.policy import Policy
from rlrun.types import Array, Batch, Metrics, Sampler, Width

_RAREST = 1e-5  # terminations for each step; keeps the odds finite for an expert that has none


class Pairs(NamedTuple):
    observation: Tensor  # [N, D]
    action: Tensor  # [N, n_features]

    def draw(self, count: int, rng: np.random.Generator) -> "Pairs":
        index = torch.from_numpy(rng.integers(len(self.action), size=count)).to(self.action.device)
        return Pairs(self.observation[index], self.action[index])

    def chunks(self) -> list["Pairs"]:
        size = per_chunk(self.observation.shape[1])
        return list(map(Pairs, self.observation.split(size), self.action.split(size)))


class Discriminator(nn.Module):
    """Tells the expert's steps from the learner's.

    It shares the policy's normalisation, and has convolutions if the policy has.
    """

    def __init__(
        self, policy: Policy, hidden_sizes: Sequence[int], activation: Activation, layer_norm: bool
    ) -> None:
        super().__init__()
        self._spaces, self._unit = policy.spaces, ActionCodec(policy.spaces.action.space, 1.0)
        # Not the module itself, which the policy saves.
        self._inputs, self._tensor = policy.inputs.forward, policy.inputs.tensor
        self.encoder = Encoder(
            policy.inputs,
            cnn=convolutions_to_match(policy),
            hidden_sizes=hidden_sizes,
            activation=activation,
            init="orthogonal",
            extra_size=self._unit.n_features,
            layer_norm=layer_norm,
        )
        self.output = initialised(nn.Linear(self.encoder.size, 1), "orthogonal", 0.01)

    def pairs(self, observation: Array, action: Array) -> Pairs:
        """Rows [N, D] and [N, A], with actions as the environment got them.

        An expert's are never beyond the bounds, so an unclipped one would give the learner away.
        So would the previous action in a row.
        """
        codec = self._spaces.observation
        if codec.previous_action:
            observation = observation.copy()
            codec.floats(observation)[:, codec.previous] = 0
        clipped = action_rows(self._unit, actions_of(self._spaces.action, action))
        return Pairs(self._tensor(observation), self._tensor(self._unit.features(clipped)))

    def forward(self, pairs: Pairs) -> Tensor:
        """[N]: the log-odds that each is the expert's."""
        return self.output(self.encoder(self._inputs(pairs.observation), pairs.action)).squeeze(-1)


@dataclass(kw_only=True)
class Adversarial(PolicyGradient):
    """Goes before any policy gradient in a list of bases, and changes only its reward."""

    reuses_batches = trains_teams = False

    demonstrations: ExpertSteps
    reward_sign: Literal["positive", "negative"]
    absorbing: bool
    env_reward_weight: NonNegativeFloat
    discriminator_hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE]
    discriminator_activation: Annotated[Activation, Key.ARCHITECTURE]
    discriminator_layer_norm: Annotated[bool, Key.ARCHITECTURE]
    discriminator_lr: PositiveFloat
    discriminator_updates: PositiveInt
    discriminator_minibatch_size: PositiveInt
    _optimizer: Adam = field(init=False, metadata={"saved_as": "discriminator"})

    def __post_init__(self) -> None:
        self.discriminator = Discriminator(
            self.policy,
            self.discriminator_hidden_sizes,
            self.discriminator_activation,
            self.discriminator_layer_norm,
        ).to(self.policy.inputs.device)
        expert = self.demonstrations
        self._expert = self.discriminator.pairs(expert.observation, expert.action)
        self._optimizer = Adam([*self.discriminator.parameters()], self.discriminator_lr)
        if self.absorbing and self.discount < 1:
            self.rewards.outliers.expect(2 * -math.log(_RAREST) / (1 - self.discount))

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        batch = sampler.collect(self.policy.actor(), self.batch_size)
        observation = batch.observation[batch.valid]
        if not self.policy.inputs.vector_moments.count:  # the discriminator shares them
            self.policy.inputs.update(torch.from_numpy(observation))
        own = self.discriminator.pairs(observation, batch.action[batch.valid])
        metrics = self._update_discriminator(own)
        reward = self.learned_reward(batch, own)
        metrics["learned_reward"] = float(reward[batch.valid].mean())
        if self.env_reward_weight:
            reward += self.env_reward_weight * batch.reward
        batch = replace(batch, reward=reward)
        with self.normalising(batch, self.discount):
            return metrics | self.learn(batch, progress)

    def _update_discriminator(self, own: Pairs) -> Metrics:
        size, step = self.discriminator_minibatch_size, compiled(self.discriminator_step)
        return mean_metrics(
            step(self._expert.draw(size, self.rng), own.draw(size, self.rng))
            for _ in range(self.discriminator_updates)
        )

    def discriminator_step(self, expert: Pairs, own: Pairs) -> Scalars:
        """Minimise the cross-entropy, with the expert's steps labelled 1."""
        both = map_tensors(lambda *sides: torch.cat(sides), expert, own)
        theirs, ours = self.discriminator(both).chunk(2)
        margin = torch.cat([theirs, -ours])
        loss = softplus(-margin).mean()
        self._optimizer.step(flatten(torch.autograd.grad(loss, [*self.discriminator.parameters()])))
        return {"discriminator_loss": loss, "discriminator_accuracy": (margin > 0).float().mean()}

    def planned_updates(self, epochs: float, size: int) -> float:
        return super().planned_updates(epochs, size) + epochs * self.discriminator_updates

    @torch.no_grad()
    def learned_reward(self, batch: Batch, own: Pairs) -> Array:
        """[T, B]"""
        reward = np.zeros(batch.reward.shape)
        logits = torch.cat([self.discriminator(chunk) for chunk in own.chunks()])
        reward[batch.valid] = self._reward_of(logits).numpy(force=True)
        if self.absorbing:
            # For that one state the best odds are known: the ratio of how often each enters it.
            ended = batch.terminated & batch.valid
            theirs, ours = self.demonstrations.terminated.mean(), ended[batch.valid].mean()
            logit = torch.tensor((theirs + _RAREST) / (ours + _RAREST)).log()
            reward[ended] += float(self._reward_of(logit)) * self.discount / (1 - self.discount)
        return reward

    def _reward_of(self, logits: Tensor) -> Tensor:
        return softplus(logits) if self.reward_sign == "positive" else -softplus(-logits)

    def networks(self) -> dict[str, nn.Module]:
        return super().networks() | {"discriminator": self.discriminator}

    def check(self) -> None:
        super().check()
        if self.absorbing and self.discount == 1:
            raise InputError(
                "An absorbing state pays for ever, so it needs algo.discount below 1. "
                "Lower that, or use algo.absorbing=false."
            )


@dataclass(kw_only=True)
class GAIL(Adversarial, TRPO):
    """With TRPO's update, as in the paper."""


@dataclass(kw_only=True)
class GailPPO(Adversarial, PPO):
    """With PPO's update."""
