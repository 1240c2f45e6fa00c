"""Twin delayed deep deterministic policy gradient: Fujimoto et al. (2018).

Maximises Q_1(s, mu(s)). The critics' target is min Q'(s', mu'(s') + clipped noise), where a prime
marks a target network. With one critic, no delay and no such noise, it is DDPG (Lillicrap et al.,
2016).
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.algos.off_policy import OffPolicy, next_distribution
from rlrun.compile import Scalars, compiled
from rlrun.data.replay import ReplayBatch
from rlrun.nets.policy import distribution_of, target_of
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
        self.target_policy = target_of(self.policy)

    def update(self, minibatch: ReplayBatch) -> Metrics:
        noise = self.agent.noise(*minibatch.action.shape)
        return compiled(self.gradient_step)(minibatch, noise, self.updates % self.policy_delay == 0)

    def gradient_step(self, minibatch: ReplayBatch, noise: Tensor, with_policy: bool) -> Scalars:
        agent, before = self.agent, minibatch.observation
        with torch.no_grad():
            chosen = next_distribution(self.target_policy, minibatch).sample(None)
            action = self.smoothed(chosen, noise)
            next_value = agent.next_value(minibatch, action).amin(0)
        q = agent.value(agent.critics, before, minibatch.action)
        metrics = agent.update_critics(self.squared_error(minibatch, q, next_value), q)

        if with_policy:
            action = distribution_of(self.policy, before, minibatch.state).sample(None)
            q = agent.value(agent.critics, before, action)
            metrics |= agent.update_policy(-minibatch.mean(q[0]))
            agent.soft_update(self.target_policy, self.policy)
        return metrics

    def smoothed(self, action: Tensor, noise: Tensor) -> Tensor:
        limit = self.target_noise_clip
        return (action + (self.target_noise * noise).clamp(-limit, limit)).clamp(-1, 1)

    def exploration_actor(self) -> Actor:
        policy = self.agent.policy
        return NoisyActor(policy.actor(), policy.spaces.action.size, self.action_noise)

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

    @property
    def state_size(self) -> int:
        return self.actor.state_size

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self.std * rng.standard_normal((steps, self.action_size), np.float32)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        action, state = self.actor.act(observation, state, None)
        return action if noise is None else (action + noise).clip(-1, 1), state
