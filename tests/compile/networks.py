"""A user's own parts, which rlrun has to compile as they are."""

from dataclasses import dataclass

import torch
from torch import nn

import rlrun
from rlrun.parts import PPO


class Normed(rlrun.Policy):
    def __init__(self, *, spaces, inputs, squash: bool = False, checked: bool = False):
        super().__init__(spaces=spaces, inputs=inputs)
        self.squash, self.checked = squash, checked
        layers = nn.Linear(inputs.flat_size, 9), nn.LayerNorm(9), nn.Mish()
        self.layers = nn.Sequential(*layers, nn.Linear(9, spaces.action.n_features))
        self.log_std = nn.Parameter(torch.zeros(spaces.action.n_continuous))

    def forward(self, observation, state, reset):
        output = self.layers(self.inputs(observation).flat())
        assert not self.checked or output.isfinite().all()
        return self.over_actions(output, self.log_std, observation), state


@dataclass(kw_only=True)
class Annealed(PPO):
    """Its objective reads a plain attribute, which changes each epoch, and a plain mean."""

    def improve(self, samples, progress):
        self.beta = 1 + 20 * progress
        return super().improve(samples, progress)

    def objective(self, new, samples, progress):
        gain, metrics = super().objective(new, samples, progress)
        return gain - self.beta * samples.old.kl(new).mean(), metrics | {"beta": self.beta}
