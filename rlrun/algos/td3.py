"""Twin delayed deep deterministic policy gradient: Fujimoto et al. (2018).

Maximises Q_1(s, mu(s)). The critics' target is min Q'(s', mu'(s') + clipped noise), where a prime
marks a target network.
"""

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic, distribution_of
from rlrun.algos.off_policy import OffPolicy
from rlrun.compile import Scalars, compiled
from rlrun.data.replay import ReplayBatch
from rlrun.types import Actor, Array, Metrics


@dataclass(kw_only=True)
class TD3(OffPolicy):
    needs_squashed_policy = True

    agent: ActorCritic = field(metadata={"saved_as": None})
    policy_delay: PositiveInt
    action_noise: NonNegativeFloat
    target_noise: NonNegativeFloat
    target_noise_clip: NonNegativeFloat

    def __post_init__(self) -> None:
        super().__post_init__()
        shared = {id(part): part for part in (self.policy.inputs, self.policy.spaces)}
        self.target_policy = deepcopy(self.policy, shared).requires_grad_(False)

    def update(self, minibatch: ReplayBatch) -> Metrics:
        noise = self.agent.noise(*minibatch.action.shape)
        return compiled(self.gradient_step)(minibatch, noise, self.updates % self.policy_delay == 0)

    def gradient_step(self, minibatch: ReplayBatch, noise: Tensor, with_policy: bool) -> Scalars:
        agent, inputs, limit = self.agent, self.policy.inputs.critic, self.target_noise_clip
        with torch.no_grad():
            action = distribution_of(self.target_policy, minibatch.next_observation).sample(None)
            action += (self.target_noise * noise).clamp(-limit, limit)
            q = agent.target_critics(inputs(minibatch.next_observation), action.clamp(-1, 1))
        metrics = agent.update_critics(minibatch, q.amin(0))

        if with_policy:
            action = distribution_of(self.policy, minibatch.observation).sample(None)
            q = agent.critics(inputs(minibatch.observation), action)
            metrics |= agent.update_policy(-q[0].mean())
            agent.soft_update(self.target_policy, self.policy)
        return metrics

    def exploration_actor(self) -> Actor:
        return NoisyActor(self.policy.actor(), self.policy.spaces.action.size, self.action_noise)

    def schedule(self, progress: float) -> float:
        return self.agent.schedule(progress)

    def networks(self) -> dict[str, nn.Module]:
        # First, so that the statistics which the two share end up as the policy's.
        return {"target_policy": self.target_policy} | super().networks() | self.agent.networks()


@dataclass(frozen=True)
class NoisyActor:
    """Another actor's deterministic action, plus Gaussian noise, clipped to [-1, 1]."""

    actor: Actor
    action_size: int
    std: float
    state_size: int = 0

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self.std * rng.standard_normal((steps, self.action_size), np.float32)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        action, state = self.actor.act(observation, state, None)
        return action if noise is None else (action + noise).clip(-1, 1), state
