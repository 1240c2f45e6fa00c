"""An MLP's forward and backward passes. A `grad` is the derivative of a loss."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rlrun.nets.encoders import Encoder
from rlrun.nets.fused.gradient import Gradient
from rlrun.types import Array

Trace = list[Array]  # the inputs of a forward pass, and then what each hidden layer gave


def values(tensor: Tensor) -> Array:
    """A view, unless it is on a GPU."""
    return tensor.numpy(force=True)


def uses_tanh(mlp: nn.Sequential) -> bool:
    """Or else ReLU, in an MLP that `Dense` covers."""
    return any(isinstance(layer, nn.Tanh) for layer in mlp)


class Linear(NamedTuple):
    weight: Array  # [inputs, outputs]
    bias: Array  # [outputs]
    gradient: "Linear | None" = None  # where `learn` writes

    @staticmethod
    def of(layer: nn.Linear, gradient: Gradient | None) -> "Linear":
        own = Linear(gradient[layer.weight].T, gradient[layer.bias]) if gradient else None
        return Linear(values(layer.weight).T, values(layer.bias), own)

    def __call__(self, x: Array) -> Array:
        y = x.dot(self.weight)
        y += self.bias
        return y

    def learn(self, x: Array, grad: Array) -> None:
        assert self.gradient
        np.matmul(x.T, grad, out=self.gradient.weight)
        _filled(1, len(grad)).dot(grad, out=self.gradient.bias)

    def back(self, grad: Array) -> Array:
        return grad.dot(self.weight.T)

    def tangent(self, x: Array, change: Array | None) -> Array:
        """How the outputs change, as the inputs do and the weights move along `gradient`."""
        assert self.gradient
        return self.gradient(x) if change is None else self.gradient(x) + change.dot(self.weight)


class Dense(NamedTuple):
    """Hidden layers under tanh or else ReLU, and output layers that all read the last of those."""

    hidden: Sequence[Linear]
    outputs: Sequence[Linear]
    tanh: bool

    @staticmethod
    def covers(encoder: Encoder) -> bool:
        known = all(isinstance(module, nn.Linear | nn.Tanh | nn.ReLU) for module in encoder.mlp)
        return known and not encoder.cnns

    @staticmethod
    def of(
        mlp: nn.Sequential, outputs: Iterable[nn.Linear | None], gradient: Gradient | None = None
    ) -> "Dense":
        return Dense(
            [Linear.of(layer, gradient) for layer in mlp if isinstance(layer, nn.Linear)],
            [Linear.of(layer, gradient) for layer in outputs if layer],
            tanh=uses_tanh(mlp),
        )

    def __call__(self, x: Array) -> tuple[list[Array], Trace]:
        """[N, inputs] -> each output [N, ...]."""
        trace = [x]
        for layer in self.hidden:
            x = layer(x)
            x = np.tanh(x, out=x) if self.tanh else np.maximum(x, _filled(0, x.shape[1]), out=x)
            trace.append(x)
        return [layer(x) for layer in self.outputs], trace

    def learn(self, trace: Trace, grads: Sequence[Array]) -> None:
        """From the grad in each output, write the gradient in every weight."""
        for layer, grad in zip(self.outputs, grads, strict=True):
            layer.learn(trace[-1], grad)
        grad = self._from_outputs(grads)
        for i in reversed(range(len(self.hidden))):
            grad *= self._derivative(trace[i + 1])
            self.hidden[i].learn(trace[i], grad)
            if i:
                grad = self.hidden[i].back(grad)

    def back(self, trace: Trace, grads: Sequence[Array]) -> Array:
        """From the grad in each output, the grad in the inputs."""
        grad = self._from_outputs(grads)
        for i in reversed(range(len(self.hidden))):
            grad *= self._derivative(trace[i + 1])
            grad = self.hidden[i].back(grad)
        return grad

    def tangent(self, trace: Trace) -> list[Array]:
        """The derivative of each output, in the direction that the layers' gradients hold."""
        change = None
        for i, layer in enumerate(self.hidden):
            change = layer.tangent(trace[i], change) * self._derivative(trace[i + 1])
        return [layer.tangent(trace[-1], change) for layer in self.outputs]

    def _from_outputs(self, grads: Sequence[Array]) -> Array:
        total = self.outputs[0].back(grads[0])
        for layer, grad in zip(self.outputs[1:], grads[1:], strict=True):
            total += layer.back(grad)
        return total

    def _derivative(self, activated: Array) -> Array:
        return 1 - activated * activated if self.tanh else activated > 0


@lru_cache(maxsize=64)
def _filled(value: float, size: int) -> Array:
    """NumPy is much quicker with one of these than in `sum`, or in `maximum` with a scalar."""
    return np.full(size, value, np.float32)
