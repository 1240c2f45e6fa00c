"""Recurrent layers whose state clears wherever an episode starts.

They step through time with plain operations, so second derivatives work on every device.
"""

from typing import Literal

import torch
from torch import Tensor, nn

RecurrentKind = Literal["gru", "lstm", "lnlstm"]

_LONGEST = 64  # steps, for which a new unit remembers


class RecurrentLayer(nn.Module):
    def __init__(self, input_size: int, size: int, gates: int, state_size: int) -> None:
        super().__init__()
        self.size, self.state_size = size, state_size
        self.from_input = nn.Linear(input_size, gates * size)
        self.from_hidden = nn.Linear(size, gates * size, bias=False)
        for layer in (self.from_input, self.from_hidden):
            for gate in layer.weight.data.chunk(gates):
                nn.init.orthogonal_(gate)
        nn.init.zeros_(self.from_input.bias)

    def forward(self, features: Tensor, state: Tensor, reset: Tensor) -> tuple[Tensor, Tensor]:
        """[T, B, F], [B, S], [T, B] -> outputs [T, B, size], and the last state."""
        keep = (~reset).unsqueeze(-1).to(state.dtype)
        states = []
        for projected, kept in zip(self.project(features), keep, strict=True):
            state = self.step(projected, state * kept)
            states.append(state)
        return torch.stack(states)[..., : self.size], state

    def project(self, features: Tensor) -> Tensor:
        """The input's part of the gates, for every step at once."""
        return self.from_input(features)

    def step(self, projected: Tensor, state: Tensor) -> Tensor:
        raise NotImplementedError

    def remember_for(self, steps: int) -> None:
        """Start the units remembering for 2 to `steps` steps (after Tallec and Ollivier, 2018)."""
        self._set_forget_bias(torch.linspace(1, max(1, steps - 1), self.size).log())

    def _set_forget_bias(self, bias: Tensor) -> None:
        raise NotImplementedError


def shorten_memories(network: nn.Module, steps: int) -> None:
    """For one that learns on replayed sequences, and has `steps` to forget their first state."""
    for layer in network.modules():
        if isinstance(layer, RecurrentLayer):
            layer.remember_for(steps)


class GRU(RecurrentLayer):
    """Cho et al. (2014)."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__(input_size, size, gates=3, state_size=size)
        self.remember_for(_LONGEST)

    def _set_forget_bias(self, bias: Tensor) -> None:
        self.from_input.bias.data.chunk(3)[1].copy_(bias)

    def step(self, projected: Tensor, state: Tensor) -> Tensor:
        gates, candidate = projected.split(2 * self.size, -1)
        hidden_gates, hidden_candidate = self.from_hidden(state).split(2 * self.size, -1)
        reset, update = (gates + hidden_gates).sigmoid().chunk(2, -1)
        return torch.lerp((candidate + reset * hidden_candidate).tanh(), state, update)


class LSTM(RecurrentLayer):
    """Hochreiter and Schmidhuber (1997); with `layer_norm`, as in Ba et al. (2016)."""

    def __init__(self, input_size: int, size: int, layer_norm: bool) -> None:
        super().__init__(input_size, size, gates=4, state_size=2 * size)
        self.input_norm, self.hidden_norm, self.cell_norm = (
            nn.LayerNorm(width) if layer_norm else nn.Identity()
            for width in (4 * size, 4 * size, size)
        )
        if isinstance(self.hidden_norm, nn.LayerNorm):
            # At a gain of 1, even a faint state would drive the gates as hard as the input.
            nn.init.constant_(self.hidden_norm.weight, 0.1)
        self.remember_for(_LONGEST)

    def _set_forget_bias(self, bias: Tensor) -> None:
        last = self.input_norm if isinstance(self.input_norm, nn.LayerNorm) else self.from_input
        input_bias, forget_bias, *_ = last.bias.data.chunk(4)
        forget_bias.copy_(bias)
        input_bias.copy_(-bias / 2)

    def project(self, features: Tensor) -> Tensor:
        return self.input_norm(self.from_input(features))

    def step(self, projected: Tensor, state: Tensor) -> Tensor:
        hidden, cell = state.chunk(2, -1)
        total = projected + self.hidden_norm(self.from_hidden(hidden))
        gates, candidate = total.split(3 * self.size, -1)
        input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, -1)
        cell = forget_gate * cell + input_gate * candidate.tanh()
        return torch.cat([output_gate * self.cell_norm(cell).tanh(), cell], -1)


def make_recurrent(kind: RecurrentKind, input_size: int, size: int) -> RecurrentLayer:
    return GRU(input_size, size) if kind == "gru" else LSTM(input_size, size, kind == "lnlstm")
