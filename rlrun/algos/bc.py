"""Behaviour cloning: Pomerleau (1991).

Maximises E[log pi(a|s)] over the expert's steps, or minimises E[|a' - a|^2] for a' drawn from pi.
The batch of each epoch only measures the clone: nothing is learned from it.
"""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from rlrun.algos.algorithm import Algorithm, mean_metrics
from rlrun.data.demonstrations import ExpertSteps
from rlrun.errors import InputError
from rlrun.nets.distributions import Distribution, draw_noise
from rlrun.nets.normalizers import per_chunk
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.types import Metrics, Sampler


@dataclass(kw_only=True)
class BC(Algorithm):
    refuses_baseline = True

    demonstrations: ExpertSteps
    loss: Literal["log_prob", "mse"]
    optimizer: MinibatchOptimizer = field(metadata={"saved_as": "descent"})

    def __post_init__(self) -> None:
        self.optimizer.attach(self.policy.trainable(), "algo")
        # Each episode is cut into sequences: M in all, of L steps. L is 1 unless recurrent.
        step, tensor = self.demonstrations.step, self.policy.inputs.tensor
        length = min(self.policy.sequence_length, int(step.max()) + 1)
        starts = np.flatnonzero(step % length == 0)
        ends, index = np.append(starts[1:], len(step)), starts + np.arange(length)[:, None]
        self._index = tensor(np.minimum(index, ends - 1))  # [L, M]
        self._valid = tensor(index < ends)  # [L, M]
        self._position = tensor(step[starts] // length)  # [M] sequences before it
        self._observation = tensor(self.demonstrations.observation)
        self._action = tensor(self.demonstrations.action)

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        if not self.policy.inputs.vector_moments.count:
            self.policy.inputs.update(self._observation)
        sampler.collect(self.policy.actor(), self.batch_size)
        lr, states = self.optimizer.schedule(progress), self._first_states()
        rows = []
        for chosen in self.optimizer.minibatches(len(states), len(self._index), self.rng):
            distribution, _ = self._forward(chosen, states)
            errors = self._errors(distribution, self._action[self._index[:, chosen]])
            loss = errors[self._valid[:, chosen]].mean()
            rows.append({"loss": loss.item(), "grad_norm": self.optimizer.step(loss)})
        return mean_metrics(rows) | {"lr": lr, "updates": len(rows)}

    def _errors(self, distribution: Distribution, action: Tensor) -> Tensor:
        """[L, M] for the expert's actions [L, M, A]."""
        if self.loss == "log_prob":
            return -distribution.log_prob(action)
        noise = draw_noise(self.policy.spaces.action, self.rng, action[..., 0].numel())
        drawn = distribution.sample(self.policy.inputs.tensor(noise).view_as(action))
        return (drawn - action).square().mean(-1)

    def _forward(self, chosen: Tensor, states: Tensor) -> tuple[Distribution, Tensor]:
        index = self._index[:, chosen]
        reset = torch.zeros_like(index, dtype=torch.bool)  # no sequence crosses an episode's end
        return self.policy(self._observation[index], states[chosen], reset)

    @torch.no_grad()
    def _first_states(self) -> Tensor:
        """[M, S]: the recurrent state with which the present policy would begin each sequence."""
        states = self._action.new_zeros(len(self._position), self.policy.state_size)
        at_once = per_chunk(len(self._index) * self._observation.shape[1])
        for position in range(1, int(self._position.max()) + 1) if self.policy.state_size else ():
            for later in (self._position == position).nonzero()[:, 0].split(at_once):
                states[later] = self._forward(later - 1, states)[1]
        return states

    def check(self) -> None:
        super().check()
        if self.loss == "mse" and self.policy.spaces.action.categories:
            raise InputError(
                f"algo.loss=mse needs continuous actions, and these are "
                f"{self.policy.spaces.action.space}. Use algo.loss=log_prob."
            )
