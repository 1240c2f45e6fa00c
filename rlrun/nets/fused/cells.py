"""The GRU and the LSTM of `nets/recurrent.py`: one step forwards, and all the steps backwards.

A `drive` is the input's part of the gates. `keep` [T, B, 1] is zero where an episode starts.
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from torch import Tensor, nn

from rlrun.nets.fused.dense import values
from rlrun.nets.recurrent import GRU, LSTM, RecurrentLayer
from rlrun.types import Array


class Cell(Protocol):
    def __init__(self, weight: Tensor) -> None: ...

    def step(self, drive: Array, state: Array) -> tuple[Array, ...]:
        """[B, G], [B, S] -> the next state, and then notes for `back`."""

    def back(
        self, grad: Array, keep: Array, before: Array, notes: Sequence[Array]
    ) -> tuple[Array, Array]:
        """From the grad in the outputs [T, B, H], that in the drive and in the hidden state's part
        of the gates [T, B, G]. `before` holds the states that the steps were given."""


def cell_for(memory: RecurrentLayer | None) -> type[Cell] | None:
    if type(memory) is LSTM and isinstance(memory.cell_norm, nn.Identity):
        return LstmCell
    return GruCell if type(memory) is GRU else None


def _sigmoid(x: Array) -> Array:
    return 0.5 * np.tanh(0.5 * x) + 0.5


class GruCell:
    def __init__(self, weight: Tensor) -> None:
        self._weight, self._size = values(weight), weight.shape[1]

    def step(self, drive: Array, state: Array) -> tuple[Array, ...]:
        size, hidden = self._size, state.dot(self._weight.T)
        gates = _sigmoid(drive[:, : 2 * size] + hidden[:, : 2 * size])
        recalled = gates[:, :size] * hidden[:, 2 * size :]
        candidate = np.tanh(drive[:, 2 * size :] + recalled)
        return candidate + gates[:, size:] * (state - candidate), gates, recalled, candidate

    def back(
        self, grad: Array, keep: Array, before: Array, notes: Sequence[Array]
    ) -> tuple[Array, Array]:
        gates, recalled, candidate = notes
        reset, kept = np.split(gates, 2, -1)
        # The new state's derivatives in each gate's sum, which the loop turns into grads.
        by_candidate = (1 - kept) * (1 - candidate**2)
        by_gates = by_candidate * recalled * (1 - reset), (before - candidate) * kept * (1 - kept)
        in_drive = np.stack([*by_gates, by_candidate], 2)
        in_hidden = np.stack([*by_gates, by_candidate * reset], 2)
        total, later = np.empty_like(grad), np.zeros_like(grad[0])
        for t in reversed(range(len(grad))):
            total[t] = state = grad[t] + later
            in_hidden[t] *= state[:, None]
            later = (
                in_hidden[t].reshape(len(state), -1).dot(self._weight) + state * kept[t]
            ) * keep[t]
        shape = (*grad.shape[:2], -1)
        return (in_drive * total[:, :, None]).reshape(shape), in_hidden.reshape(shape)


class LstmCell:
    def __init__(self, weight: Tensor) -> None:
        self._weight, self._size = values(weight), weight.shape[1]
        # One tanh serves the three gates and the candidate: sigmoid(x) = tanh(x / 2) / 2 + 1 / 2.
        self._scale = np.repeat(np.array([0.5, 0.5, 0.5, 1], self._weight.dtype), self._size)
        self._shift = 1 - self._scale

    def step(self, drive: Array, state: Array) -> tuple[Array, ...]:
        size = self._size
        total = drive + state[:, :size].dot(self._weight.T)
        gates = np.tanh(total * self._scale) * self._scale + self._shift
        write, kept, show, candidate = gates.reshape(-1, 4, size).swapaxes(0, 1)
        cell = kept * state[:, size:] + write * candidate
        squashed = np.tanh(cell)
        return np.concatenate([show * squashed, cell], 1), gates, squashed

    def back(
        self, grad: Array, keep: Array, before: Array, notes: Sequence[Array]
    ) -> tuple[Array, Array]:
        gates, squashed = notes
        write, kept, show, candidate = np.split(gates, 4, -1)
        # Derivatives in each gate's sum, which the loop turns into grads.
        sums = np.concatenate(
            [
                candidate * write * (1 - write),
                before[..., self._size :] * kept * (1 - kept),
                squashed * show * (1 - show),
                write * (1 - candidate**2),
            ],
            -1,
        )
        through_show, through_time = show * (1 - squashed**2), kept * keep
        hidden = cell = np.zeros_like(grad[0])
        for t in reversed(range(len(grad))):
            hidden = hidden + grad[t]
            cell = cell + hidden * through_show[t]
            sums[t] *= np.concatenate([cell, cell, hidden, cell], 1)
            hidden, cell = sums[t].dot(self._weight) * keep[t], cell * through_time[t]
        return sums, sums
