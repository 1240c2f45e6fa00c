"""Quick ways to act, for when acting is not compiled.

At these sizes the cost is per call, and a NumPy call costs a fraction of one in torch.
"""

import warnings
from collections.abc import Callable
from copy import copy
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from rlrun.nets.distributions import draw_noise
from rlrun.nets.encoders import Encoder
from rlrun.nets.heads import Head
from rlrun.nets.normalizers import CLIP, Preprocessor
from rlrun.nets.recurrent import GRU, LSTM, RecurrentLayer
from rlrun.nets.threads import in_two_threads
from rlrun.types import Actor, Array

_LOW, _HIGH, _ZERO = np.float32(-CLIP), np.float32(CLIP), np.float32(0)
SMALLEST_HALF = 2**16  # values of observation

# An outlier is clipped like any other. `np.errstate` would cost time at every step.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, module=__name__)


def _values(tensor: Tensor) -> Array:
    """A view, unless it is on a GPU."""
    return tensor.numpy(force=True)


def _standardiser(inputs: Preprocessor) -> list[Array]:
    return [*map(_values, inputs.vector_moments.standardiser())] if inputs.normalize else []


def _standardise(x: Array, shift: Array, scale: Array) -> Array:
    return np.minimum(np.maximum((x - shift) * scale, _LOW), _HIGH)


def _relu(x: Array) -> Array:
    return np.maximum(x, _ZERO)


def _sigmoid(x: Array) -> Array:
    return 0.5 * np.tanh(0.5 * x) + 0.5


def _activation(mlp: nn.Sequential) -> Callable[[Array], Array]:
    return np.tanh if any(isinstance(layer, nn.Tanh) for layer in mlp) else _relu


class _Linear(NamedTuple):
    weight: Array  # [inputs, outputs]
    bias: Array  # [outputs]

    @staticmethod
    def of(layer: nn.Linear) -> "_Linear":
        return _Linear(_values(layer.weight).T, _values(layer.bias))

    def __call__(self, x: Array) -> Array:
        y = x.dot(self.weight)
        y += self.bias
        return y


def _gru(projected: Array, hidden: Array, state: Array) -> Array:
    """The next state, from the input's and the hidden state's parts of the gates."""
    size = state.shape[1]
    gates = _sigmoid(projected[:, : 2 * size] + hidden[:, : 2 * size])
    candidate = np.tanh(projected[:, 2 * size :] + gates[:, :size] * hidden[:, 2 * size :])
    return candidate + gates[:, size:] * (state - candidate)


def _lstm(projected: Array, hidden: Array, state: Array) -> Array:
    size, total = state.shape[1] // 2, projected + hidden
    write, keep, show = _sigmoid(total[:, : 3 * size]).reshape(-1, 3, size).swapaxes(0, 1)
    cell = keep * state[:, size:] + write * np.tanh(total[:, 3 * size :])
    return np.concatenate([show * np.tanh(cell), cell], 1)


class NumpyActor:
    """For an MLP under tanh or ReLU, with or without a GRU or a plain LSTM."""

    @staticmethod
    def covers(
        inputs: Preprocessor, encoder: Encoder, memory: RecurrentLayer | None, head: Head
    ) -> bool:
        dense = all(isinstance(layer, nn.Linear | nn.Tanh | nn.ReLU) for layer in encoder.mlp)
        normed = isinstance(memory, LSTM) and isinstance(memory.cell_norm, nn.LayerNorm)
        if inputs.codec.masked or inputs.codec.n_bytes or encoder.cnns or normed or not dense:
            return False
        if head.actions.categories:
            return head.actions.size == 1
        source, by_exp = head.std_config.std_source, head.std_config.std_parameterization == "exp"
        return source == "vector" or (source == "shared" and by_exp)

    def __init__(
        self, inputs: Preprocessor, encoder: Encoder, memory: RecurrentLayer | None, head: Head
    ) -> None:
        self.state_size = memory.state_size if memory else 0
        self._actions, self._std_config = head.actions, head.std_config
        self._standardiser, self._activation = _standardiser(inputs), _activation(encoder.mlp)
        self._seen = inputs.codec.vector
        self._hidden = [_Linear.of(layer) for layer in encoder.mlp if isinstance(layer, nn.Linear)]
        if memory:
            self._cell = _gru if isinstance(memory, GRU) else _lstm
            self._from_input = _Linear.of(memory.from_input)
            self._from_hidden = _values(memory.from_hidden.weight).T
        self._output = _Linear.of(head.output)
        self._std_layer = head.std_layer and _Linear.of(head.std_layer)
        self._std: Array | float = 1.0  # what is known of the std before the observation is
        if self._actions.n_continuous and not self._std_layer:
            with np.errstate(over="ignore"):  # the run reports a divergence itself
                self._std = np.exp(_values(head.std_config.log_std(head.raw_std.detach())))

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self._actions, rng, steps) * self._std

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation[:, self._seen]
        if self._standardiser:
            x = _standardise(x, *self._standardiser)
        for layer in self._hidden:
            x = self._activation(layer(x))
        if self.state_size:
            size = len(self._from_hidden)
            state = self._cell(self._from_input(x), state[:, :size].dot(self._from_hidden), state)
            x = state[:, :size]
        output = self._output(x)
        if noise is not None:
            if self._std_layer:
                limits = self._std_config.min_std, self._std_config.max_std
                noise = noise * np.exp(self._std_layer(x)).clip(*limits)
            output += noise
        if self._actions.categories:
            return output.argmax(axis=1, keepdims=True).astype(np.float32), state
        return np.tanh(output) if self._std_config.squash else output, state


class StackedActor:
    """An MLP with other weights in each environment: one batched product for each layer."""

    state_size = 0

    @staticmethod
    def covers(
        inputs: Preprocessor, encoder: Encoder, memory: RecurrentLayer | None, head: Head
    ) -> bool:
        plain = not (memory or head.std_layer or head.std_config.squash)
        return plain and NumpyActor.covers(inputs, encoder, memory, head)

    def __init__(
        self, inputs: Preprocessor, encoder: Encoder, head: Head, weights: dict[Tensor, Tensor]
    ) -> None:
        """`weights` holds [B, *shape] for each trainable parameter."""
        linear = [layer for layer in (*encoder.mlp, head.output) if isinstance(layer, nn.Linear)]
        pairs = [(weights[layer.weight].mT, weights[layer.bias][:, None]) for layer in linear]
        self._layers = [(_values(weight).copy(), _values(bias).copy()) for weight, bias in pairs]
        self._actions, self._activation = head.actions, _activation(encoder.mlp)
        self._standardiser, self._seen = _standardiser(inputs), inputs.codec.vector
        raw_std = weights.get(head.raw_std, head.raw_std.expand(len(pairs[0][0]), -1))
        self._std = _values(head.std_config.log_std(raw_std).exp())

    def for_envs(self, envs: slice) -> Actor:
        part = copy(self)
        part._layers = [(weight[envs], bias[envs]) for weight, bias in self._layers]
        part._std = self._std[envs]
        return part

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self._actions, rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation[:, None, self._seen]
        if self._standardiser:
            x = _standardise(x, *self._standardiser)
        *hidden, output = self._layers
        for weight, bias in hidden:
            x = self._activation(x @ weight + bias)
        x = (x @ output[0] + output[1])[:, 0]
        if noise is not None:
            x += noise if self._actions.categories else noise * self._std
        if self._actions.categories:
            x = x.argmax(axis=1, keepdims=True).astype(np.float32)
        return x, state


class HalvedActor:
    """For convolutions: half of the environments in each thread."""

    def __init__(self, actor: Actor) -> None:
        self._actor, self.state_size = actor, actor.state_size

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self._actor.draw_noise(rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        act, middle = self._actor.act, len(observation) // 2
        if observation[:middle].size < SMALLEST_HALF:
            return act(observation, state, noise)

        def half(rows: slice) -> tuple[Array, Array]:
            return act(observation[rows], state[rows], None if noise is None else noise[rows])

        halves = in_two_threads(half, [slice(middle), slice(middle, None)], heavy=True)
        actions, states = zip(*halves, strict=True)
        return np.concatenate(actions), np.concatenate(states)
