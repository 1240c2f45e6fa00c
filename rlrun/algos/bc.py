"""Behaviour cloning: Pomerleau (1991).

Maximises E[log pi(a|s)] over the expert's steps, or minimises E[|a' - a|^2] for a' drawn from pi.
The batch of each epoch only measures the clone: nothing is learned from it.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rlrun.algos.algorithm import Algorithm, mean_metrics
from rlrun.compile import Scalars, compiled
from rlrun.data.demonstrations import ExpertSteps
from rlrun.errors import InputError
from rlrun.nets.distributions import Distribution, draw_noise
from rlrun.nets.normalizers import per_chunk
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.types import Metrics, Sampler


class Sequences(NamedTuple):
    """M stretches of the expert's episodes, of L steps."""

    steps: Tensor  # [L, M] indices into the demonstrations
    state: Tensor  # [1, M, S] the recurrent state as each begins
    noise: Tensor | None  # [L, M, A] to draw actions with
    weight: Tensor  # [L, M] 0 for padding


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
        length, count = self._index.shape
        rows: list[Metrics] = []
        for _ in range(self.optimizer.update_epochs):
            minibatches = self.optimizer.one_pass(count, length, self.rng)
            sequences = Sequences(self._index, states[None], self._noise(), self._valid.float())
            rows += compiled(self.gradient_step).over(sequences, minibatches)
        return mean_metrics(rows) | {"lr": lr, "updates": len(rows)}

    def gradient_step(self, minibatch: Sequences) -> Scalars:
        index, state, noise, weight = minibatch
        distribution, _ = self._forward(index, state[0])
        if self.loss == "log_prob":
            errors = -distribution.log_prob(self._action[index])
        else:
            errors = (distribution.sample(noise) - self._action[index]).square().mean(-1)
        loss = (errors * weight).sum() / weight.sum()
        return {"loss": loss, "grad_norm": self.optimizer.step(loss)}

    def planned_updates(self, epochs: float, size: int) -> float:
        return epochs * self.optimizer.steps_on(self._index.numel())

    def _noise(self) -> Tensor | None:
        if self.loss == "log_prob":
            return None
        noise = draw_noise(self.policy.spaces.action, self.rng, self._index.numel())
        return self.policy.inputs.tensor(noise).unflatten(0, self._index.shape)

    def _forward(self, index: Tensor, state: Tensor) -> tuple[Distribution, Tensor]:
        reset = torch.zeros_like(index, dtype=torch.bool)  # no sequence crosses an episode's end
        return self.policy(self._observation[index], state, reset)

    @torch.no_grad()
    def _first_states(self) -> Tensor:
        """[M, S]: the recurrent state with which the present policy would begin each sequence."""
        states = self._action.new_zeros(len(self._position), self.policy.state_size)
        at_once = per_chunk(len(self._index) * self._observation.shape[1])
        for position in range(1, int(self._position.max()) + 1) if self.policy.state_size else ():
            for later in (self._position == position).nonzero()[:, 0].split(at_once):
                states[later] = self._forward(self._index[:, later - 1], states[later - 1])[1]
        return states

    def check(self) -> None:
        super().check()
        if self.loss == "mse" and self.policy.spaces.action.categories:
            raise InputError(
                f"algo.loss=mse needs continuous actions, and these are "
                f"{self.policy.spaces.action.space}. Use algo.loss=log_prob."
            )
