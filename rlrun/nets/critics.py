"""Q-functions."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from rlrun.nets.encoders import ACTIVATIONS, Activation, Encoder
from rlrun.nets.normalizers import Inputs, Preprocessor


class TwinCritics(nn.Module):
    """Two independent MLPs, stacked so that one product runs a layer of both.

    They share the convolutions that read any images.
    """

    def __init__(
        self,
        inputs: Preprocessor,
        action_size: int,
        hidden_sizes: Sequence[int],
        activation: Activation,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(
            inputs,
            cnn="nature",
            hidden_sizes=[],
            activation=activation,
            init="torch",
            extra_size=action_size,
        )
        self.activation = ACTIVATIONS[activation]()
        self.layers = nn.ModuleList(
            _TwinLinear(*sizes) for sizes in pairwise([self.encoder.size, *hidden_sizes, 1])
        )

    def forward(self, inputs: Inputs, action: Tensor) -> Tensor:
        """N inputs and actions [N, A] -> values [2, N]."""
        *hidden, output = self.layers
        x = self.encoder(inputs, action).expand(2, -1, -1)
        for layer in hidden:
            x = self.activation(layer(x))
        return output(x).squeeze(-1)


class _TwinLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(2, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(2, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)
