"""Q-functions of continuous actions."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from rlrun.nets.encoders import ACTIVATIONS, Activation, Encoder
from rlrun.nets.normalizers import Inputs, Preprocessor
from rlrun.nets.recurrent import GRU
from rlrun.nets.renorm import BatchRenorm


class Critics(nn.Module):
    """`count` independent MLPs, stacked so that one product runs a layer of them all.

    They share the convolutions that read any images, and any recurrent layer. The action goes
    around that, so one pass through it serves whichever actions are valued.
    """

    def __init__(
        self,
        inputs: Preprocessor,
        action_size: int,
        hidden_sizes: Sequence[int],
        activation: Activation,
        *,
        count: int = 2,
        outputs: int = 1,
        layer_norm: bool = False,
        batch_norm: bool = False,
        memory_size: int = 0,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(
            inputs, cnn="nature", hidden_sizes=[], activation=activation, init="torch"
        )
        self.count, self.activation = count, ACTIVATIONS[activation]()
        self.memory = _Memory(self.encoder.size, memory_size) if memory_size else None
        sizes = [self.encoder.size + memory_size + action_size, *hidden_sizes]
        pairs = pairwise([*sizes, outputs])
        self.layers = nn.ModuleList(StackedLinear(count, *pair) for pair in pairs)
        self.layer_norms = nn.ModuleList(_LayerNorm(count, n) for n in sizes[1:] if layer_norm)
        self.batch_norms = nn.ModuleList(BatchRenorm(count, 1, n) for n in sizes if batch_norm)

    def forward(self, inputs: Inputs, action: Tensor, at: Tensor | None = None) -> Tensor:
        """N inputs and actions [N, A] -> values [count, N], or [count, N, outputs].

        With a recurrent layer the inputs are [T, B], and the actions are for the steps `at` [N].
        """
        x = self.encoder(inputs)
        if self.memory:
            x = torch.cat([x, self.memory(x)], -1).flatten(0, 1)
            x = x if at is None else x.index_select(0, at)
        x = torch.cat([x, action], -1).expand(self.count, -1, -1)
        for i, layer in enumerate(self.layers):
            x = layer(self.batch_norms[i](x) if self.batch_norms else x)
            if i < len(self.layers) - 1:
                x = self.activation(self.layer_norms[i](x) if self.layer_norms else x)
        return x.squeeze(-1)


class StackedLinear(nn.Module):
    def __init__(self, count: int, inputs: int, outputs: int) -> None:
        super().__init__()
        bound = inputs**-0.5  # as in nn.Linear
        self.weight = nn.Parameter(torch.empty(count, inputs, outputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(count, 1, outputs).uniform_(-bound, bound))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x, self.weight)


class _LayerNorm(nn.Module):
    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(count, 1, size))
        self.bias = nn.Parameter(torch.zeros(count, 1, size))

    def forward(self, x: Tensor) -> Tensor:
        x = x - x.mean(-1, keepdim=True)
        return x * (x.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * self.weight + self.bias


class _Memory(nn.Module):
    """Over a sequence [T, B, F], from a state of zero."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.embedding, self.cell = nn.Linear(inputs, size), GRU(size, size)

    def forward(self, x: Tensor) -> Tensor:
        state, reset = (
            x.new_zeros(x.shape[1], self.cell.size),
            x.new_zeros(x.shape[:2], dtype=torch.bool),
        )
        return self.cell(self.embedding(x).relu(), state, reset)[0]
