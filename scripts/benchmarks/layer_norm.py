"""A policy as a user would write it: 64x64, with layer norm."""

import torch
from torch import nn

import rlrun


class NormedPolicy(rlrun.Policy):
    def __init__(self, *, spaces, inputs):
        super().__init__(spaces=spaces, inputs=inputs)
        self.layers = nn.Sequential(
            *(nn.Linear(inputs.flat_size, 64), nn.LayerNorm(64), nn.Tanh()),
            *(nn.Linear(64, 64), nn.LayerNorm(64), nn.Tanh()),
            nn.Linear(64, spaces.action.n_features),
        )
        self.log_std = nn.Parameter(torch.zeros(spaces.action.n_continuous))

    def forward(self, observation, state, reset):
        output = self.layers(self.inputs(observation).flat())
        return self.over_actions(output, self.log_std, observation), state
