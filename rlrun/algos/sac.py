"""Soft actor-critic: Haarnoja et al. (2018), Soft actor-critic algorithms and applications.

Maximises the return plus alpha times the entropy, where V(s) = E[min Q(s, a) - alpha log pi(a|s)].
A learned temperature alpha holds the entropy near a target.
"""

from dataclasses import dataclass, field, replace

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.algos.off_policy import OffPolicy, next_distribution
from rlrun.compile import Scalar, Scalars, compiled
from rlrun.data.replay import ReplayBatch
from rlrun.errors import InputError
from rlrun.nets.distributions import Squashed
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.policy import distribution_of
from rlrun.types import Metrics


@dataclass(kw_only=True)
class SAC(OffPolicy):
    needs_squashed_policy = True

    agent: ActorCritic = field(metadata={"saved_as": None})
    temperature: PositiveFloat
    learn_temperature: bool
    target_entropy: float | None
    alpha_optimizer: Optimizer = field(init=False, metadata={"saved_as": "temperature_optimiser"})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_entropy is not None and not self.learn_temperature:
            raise InputError("algo.target_entropy needs algo.learn_temperature=true.")
        default = -self.policy.spaces.action.size
        self.entropy_target = default if self.target_entropy is None else self.target_entropy
        # A factor on `temperature`, so that changing that key on a resume has an effect.
        self._log_factor = nn.Parameter(torch.zeros((), device=self.policy.inputs.device))
        self.alpha_optimizer = replace(self.agent.policy_optimizer)
        self.alpha_optimizer.attach([self._log_factor], "algo")

    @property
    def alpha(self) -> Scalar:
        return self.temperature * (self._log_factor.detach().exp() if self.learn_temperature else 1)

    def update(self, minibatch: ReplayBatch) -> Metrics:
        return compiled(self.gradient_step)(minibatch, self.agent.noise(2, *minibatch.action.shape))

    def gradient_step(self, minibatch: ReplayBatch, noise: Tensor, policy: bool = True) -> Scalars:
        """`noise` [2, N, A] draws the next actions, and then the present ones."""
        agent, alpha = self.agent, self.alpha
        with torch.no_grad():
            after = next_distribution(self.policy, minibatch)
            action, log_prob = after.sample_with_log_prob(noise[0])
        metrics = agent.update_critics(*self.critic_loss(minibatch, action, -alpha * log_prob))
        if not policy:
            return metrics

        action, log_prob = self.distribution(minibatch).sample_with_log_prob(noise[1])
        q = self.combined(agent.value(agent.critics, minibatch.observation, action))
        metrics |= agent.update_policy(minibatch.mean(alpha * log_prob - q))

        entropy = -minibatch.plain_mean(log_prob.detach())
        if self.learn_temperature:
            self.alpha_optimizer.step(self._log_factor * (entropy - self.entropy_target))
        return metrics | {"entropy": entropy, "temperature": alpha}

    def critic_loss(
        self, minibatch: ReplayBatch, next_action: Tensor, bonus: Tensor
    ) -> tuple[Tensor, Tensor]:
        """With the predictions. `bonus` [N] is what the next action's entropy is worth."""
        agent = self.agent
        with torch.no_grad():
            after = agent.next_value(minibatch, next_action)
        q = agent.value(agent.critics, minibatch.observation, minibatch.action)
        return self.squared_error(minibatch, q, after.amin(0) + bonus), q

    def distribution(self, minibatch: ReplayBatch) -> Squashed:
        """Of the policy, for its own update."""
        return distribution_of(self.policy, minibatch.observation, minibatch.state)

    def combined(self, q: Tensor) -> Tensor:
        """The value [N] that the policy maximises, from all the critics'."""
        return q.amin(0)

    def schedule(self, progress: float) -> float:
        self.alpha_optimizer.schedule(progress)
        return self.agent.schedule(progress)

    def networks(self) -> dict[str, nn.Module]:
        temperature = nn.ParameterDict({"log_factor": self._log_factor})
        return super().networks() | self.agent.networks() | {"temperature": temperature}
