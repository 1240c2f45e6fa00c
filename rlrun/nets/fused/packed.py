"""An MLP in the layout that takes the fewest calls, for a long run of tiny minibatches.

Each layer is one matrix [outputs, inputs + 1], whose last column is the bias. Samples are columns,
over a row of ones. So a layer is one product forwards and two backwards, and Adam sees one vector.

Packing copies the weights, and the modules lag until it ends. So whatever acts between its updates,
or takes only a few, uses `Dense`, which views the weights in place.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.maths.optimization import shaped_like
from rlrun.nets.fused.dense import uses_tanh
from rlrun.nets.optimizer import Optimizer
from rlrun.types import Array

_ZERO, _ONE = np.zeros((), np.float32), np.ones((), np.float32)


def columns(inputs: Tensor, *more: Tensor) -> Array:
    """Inputs [N, D] as `Packed` takes them, [D + 1, N], over any more values [N] or [N, K]."""
    return torch.column_stack([inputs, torch.ones(len(inputs)), *more]).T.contiguous().numpy()


@contextmanager
def packed(
    optimizer: Optimizer, mlp: nn.Sequential, outputs: Sequence[nn.Linear], loose: Sequence[Tensor]
) -> Iterator["Packed"]:
    """The optimizer's Adam trains this in place of the modules, which catch up at the end.

    `outputs` become one layer. `loose` are the optimizer's other parameters.
    """
    parameters: Sequence[Tensor] = optimizer.parameters
    count = sum(parameter.numel() for parameter in parameters)
    place = dict(zip(parameters, shaped_like(parameters, torch.arange(count)), strict=True))
    layers = [*([layer] for layer in mlp if isinstance(layer, nn.Linear)), outputs]
    blocks = [
        torch.cat([torch.column_stack([place[part.weight], place[part.bias]]) for part in layer])
        for layer in layers
    ]
    blocks += [place[parameter][:, None] for parameter in loose]
    with optimizer.reordered(torch.cat([block.flatten() for block in blocks])) as vectors:
        weights, gradients = ([x.numpy() for x in shaped_like(blocks, v)] for v in vectors)
        yield Packed([*zip(weights, gradients, strict=True)], len(layers), uses_tanh(mlp))


class Packed:
    def __init__(self, blocks: Sequence[tuple[Array, Array]], depth: int, tanh: bool) -> None:
        """Each block is weights and their gradient: first the layers, then the loose columns."""
        self._weights, self._gradients = zip(*blocks[:depth], strict=True)
        self._transposed = [weight[:, :-1].T for weight in self._weights]
        self.loose, self._tanh = blocks[depth:], tanh
        self._make_room(0)

    def _make_room(self, count: int) -> None:
        """For what each hidden layer gives: with the row of ones, and without."""
        rooms = (np.ones((len(weight) + 1, count), np.float32) for weight in self._weights[:-1])
        self._count, self._hidden = count, [(room, room[:-1]) for room in rooms]

    def __call__(self, x: Array) -> Array:
        """[D + 1, N] -> [outputs, N]"""
        self._inputs = x
        if x.shape[1] != self._count:
            self._make_room(x.shape[1])
        for weight, (room, units) in zip(self._weights, self._hidden, strict=False):
            weight.dot(x, units)
            x = room
            if self._tanh:
                np.tanh(units, units)
            else:
                np.maximum(units, _ZERO, out=units)
        return self._weights[-1].dot(x)

    def learn(self, grad: Array) -> None:
        """From the grad in the last call's outputs, write the gradient in every layer."""
        for i in range(len(self._hidden), 0, -1):
            room, units = self._hidden[i - 1]
            grad.dot(room.T, self._gradients[i])
            # `matmul` reads the strided matrix in place, but is slow for a single output.
            grad = (np.matmul if len(grad) > 1 else np.dot)(self._transposed[i], grad)
            grad *= _ONE - units * units if self._tanh else units > _ZERO
        grad.dot(self._inputs.T, self._gradients[0])
