import torch
from torch import nn

import rlrun


class FourierPolicy(rlrun.Policy):
    """Linear in random Fourier features of the observation (Rajeswaran et al., 2017)."""

    def __init__(self, *, spaces, inputs, features: int, bandwidth: float):
        super().__init__(spaces=spaces, inputs=inputs)
        self.register_buffer("frequencies", torch.randn(inputs.flat_size, features) / bandwidth)
        self.register_buffer("phases", 2 * torch.pi * torch.rand(features))
        self.weight = nn.Parameter(torch.zeros(features, spaces.action.n_features))
        self.log_std = nn.Parameter(torch.zeros(spaces.action.n_continuous))

    def forward(self, observation, state, reset):
        features = (self.inputs(observation).flat() @ self.frequencies + self.phases).sin()
        return self.over_actions(features @ self.weight, self.log_std, observation), state
