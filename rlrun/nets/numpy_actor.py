"""The fast way to act: an MLP's forward pass in NumPy, over views of the torch weights.

At these sizes the cost is per call, and a NumPy call costs a fraction of a torch one.
"""

import numpy as np
from torch import nn

from rlrun.nets.distributions import draw_noise
from rlrun.nets.encoder import Encoder
from rlrun.nets.head import Head
from rlrun.nets.inputs import CLIP, Preprocessor
from rlrun.types import Array

_ZERO, _LOW, _HIGH = np.float32(0), np.float32(-CLIP), np.float32(CLIP)


class NumpyActor:
    state_size = 0

    @staticmethod
    def covers(inputs: Preprocessor, encoder: Encoder, head: Head) -> bool:
        layers = all(isinstance(layer, nn.Linear | nn.Tanh | nn.ReLU) for layer in encoder.mlp)
        one_kind = not head.actions.categories or head.actions.size == 1
        vector_only = not (inputs.image_shapes or inputs.codec.masked)
        plain_gaussian = head.std_layer is None and not head.spread.squash
        return layers and one_kind and vector_only and plain_gaussian

    def __init__(self, inputs: Preprocessor, encoder: Encoder, head: Head) -> None:
        self._actions, self._normalize = head.actions, inputs.normalize
        self._shift, self._scale = (x.numpy() for x in inputs.vector_moments.standardiser())
        self._tanh = any(isinstance(layer, nn.Tanh) for layer in encoder.mlp)
        *self._hidden, self._output = (
            (layer.weight.detach().numpy().T, layer.bias.detach().numpy())
            for layer in (*encoder.mlp, head.output)
            if isinstance(layer, nn.Linear)
        )
        self._std = head.spread.log_std(head.raw_std.detach()).exp().numpy()

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        noise = draw_noise(self._actions, rng, steps)
        return noise if self._actions.categories else noise * self._std

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation
        if self._normalize:
            x = np.minimum(np.maximum((x - self._shift) * self._scale, _LOW), _HIGH)
        for weight, bias in self._hidden:
            x = x.dot(weight) + bias
            x = np.tanh(x) if self._tanh else np.maximum(x, _ZERO)
        weight, bias = self._output
        x = x.dot(weight) + bias
        if noise is not None:
            x += noise
        if self._actions.categories:
            x = x.argmax(axis=1, keepdims=True).astype(np.float32)
        return x, state
