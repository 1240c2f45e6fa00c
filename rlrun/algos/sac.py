"""Soft actor-critic: Haarnoja et al. (2018), Soft actor-critic algorithms and applications.

Maximises the return plus alpha times the entropy, where V(s) = E[min Q(s, a) - alpha log pi(a|s)].
A learned temperature alpha holds the entropy near a target.
"""

from dataclasses import dataclass, field, replace

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.algos.fused.sac import FusedSAC
from rlrun.algos.off_policy import OffPolicy, Update, distribution_of
from rlrun.data.replay import ReplayBatch
from rlrun.errors import InputError
from rlrun.nets.optimizer import Optimizer
from rlrun.types import Metrics


@dataclass(kw_only=True)
class SAC(OffPolicy):
    temperature: PositiveFloat
    learn_temperature: bool
    target_entropy: float | None
    temperature_optimiser: Optimizer = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.target_entropy is not None and not self.learn_temperature:
            raise InputError("algo.target_entropy needs algo.learn_temperature=true.")
        default = -self.policy.spaces.action.size
        self.wanted_entropy = default if self.target_entropy is None else self.target_entropy
        # A factor on `temperature`, so that changing that key on a resume has an effect.
        self._log_factor = nn.Parameter(torch.zeros((), device=self.policy.inputs.device))
        self.temperature_optimiser = replace(self.optimiser)
        self.temperature_optimiser.attach([self._log_factor], "algo")

    @property
    def alpha(self) -> float:
        return self.temperature * (self._log_factor.exp().item() if self.learn_temperature else 1)

    def update(self, minibatch: ReplayBatch) -> Metrics:
        alpha = self.alpha
        with torch.no_grad():
            q, log_prob = self._try_actions(self.target_critics, minibatch.next_observation)
        metrics = self.fit_critics(minibatch, q - alpha * log_prob)

        q, log_prob = self._try_actions(self.critics, minibatch.observation)
        loss = (alpha * log_prob - q).mean()
        metrics |= {"policy_loss": loss.item(), "grad_norm": self.optimiser.step(loss)}

        entropy = -log_prob.mean().item()
        if self.learn_temperature:
            self.temperature_optimiser.step(self._log_factor * (entropy - self.wanted_entropy))
        self.trail(self.target_critics, self.critics)
        return metrics | {"entropy": entropy, "temperature": alpha}

    def _try_actions(self, critics: nn.Module, observation: Tensor) -> tuple[Tensor, Tensor]:
        """The lower value [N] and the log-probability [N] of actions drawn from the policy."""
        distribution = distribution_of(self.policy, observation)
        action, log_prob = distribution.sample_with_log_prob(self.noise(distribution.base.mean))
        return critics(self.policy.inputs(observation), action).amin(0), log_prob

    def fused_update(self) -> Update | None:
        return FusedSAC(self) if type(self) is SAC and FusedSAC.covers(self) else None

    def schedule(self, progress: float) -> float:
        self.temperature_optimiser.schedule(progress)
        return super().schedule(progress)

    def networks(self) -> dict[str, nn.Module]:
        temperature = nn.ParameterDict({"log_factor": self._log_factor})
        return super().networks() | {"temperature": temperature}
