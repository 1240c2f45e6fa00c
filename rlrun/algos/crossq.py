"""CrossQ: Bhatt et al. (2024), Batch normalization in deep reinforcement learning.

SAC with no target networks. The critics see (s, a) and (s', a') in one batch, so that batch
normalisation treats both alike, and that keeps their own values stable enough to be targets.
"""

from dataclasses import dataclass, field

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.algos.sac import SAC
from rlrun.compile import compiled
from rlrun.data.replay import ReplayBatch
from rlrun.errors import InputError
from rlrun.nets.distributions import Squashed
from rlrun.nets.renorm import batch_statistics
from rlrun.types import Metrics


@dataclass(kw_only=True)
class NormalizedCritics(ActorCritic):
    has_targets = False

    polyak: float = field(init=False, default=1.0)

    def make_critics(self, *, outputs: int = 1, batch_norm: bool = False) -> nn.Module:
        return super().make_critics(batch_norm=True)


@dataclass(kw_only=True)
class CrossQ(SAC):
    trains_batch_norm = True

    agent: NormalizedCritics = field(metadata={"saved_as": None})
    policy_delay: PositiveInt

    def update(self, minibatch: ReplayBatch) -> Metrics:
        noise = self.agent.noise(2, *minibatch.action.shape)
        return compiled(self.gradient_step)(minibatch, noise, self.updates % self.policy_delay == 0)

    def critic_loss(
        self, minibatch: ReplayBatch, next_action: Tensor, bonus: Tensor
    ) -> tuple[Tensor, Tensor]:
        observation = torch.cat([minibatch.observation, minibatch.next_observation])
        action = torch.cat([minibatch.action, next_action])
        with batch_statistics():
            q, after = self.agent.value(self.agent.critics, observation, action).chunk(2, dim=1)
        return self.squared_error(minibatch, q, after.detach().amin(0) + bonus), q

    def distribution(self, minibatch: ReplayBatch) -> Squashed:
        with batch_statistics():
            return super().distribution(minibatch)

    def check(self) -> None:
        if self.policy.state_size:
            raise InputError("CrossQ cannot train a recurrent policy. Use algo=sac, or policy=mlp.")
        super().check()
