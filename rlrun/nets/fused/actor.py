"""The fast ways to act."""

import warnings
from copy import copy

import numpy as np
from torch import Tensor, nn

from rlrun.nets.distributions import draw_noise
from rlrun.nets.encoders import Encoder
from rlrun.nets.fused.cells import cell_for
from rlrun.nets.fused.dense import Dense, Linear, uses_tanh, values
from rlrun.nets.fused.std import log_std_of
from rlrun.nets.fused.threads import in_two_threads
from rlrun.nets.heads import Head
from rlrun.nets.normalizers import CLIP, Preprocessor
from rlrun.nets.recurrent import RecurrentLayer
from rlrun.types import Actor, Array

_LOW, _HIGH = np.float32(-CLIP), np.float32(CLIP)
SMALLEST_HALF = 2**16  # values of observation

# An outlier is clipped like any other. `np.errstate` would cost time at every step.
warnings.filterwarnings("ignore", "overflow", RuntimeWarning, module=__name__)


def standardise(x: Array, shift: Array, scale: Array) -> Array:
    return np.minimum(np.maximum((x - shift) * scale, _LOW), _HIGH)


class NumpyActor:
    @staticmethod
    def covers(
        inputs: Preprocessor, encoder: Encoder, memory: RecurrentLayer | None, head: Head
    ) -> bool:
        if inputs.codec.masked or not Dense.covers(encoder) or (memory and not cell_for(memory)):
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
        self._standardiser = (
            inputs.vector_moments.standardiser_arrays() if inputs.normalize else None
        )
        self._encoder = Dense.of(encoder.mlp, [memory.from_input] if memory else [])
        kind = cell_for(memory)
        self._cell = kind(memory.from_hidden.weight) if memory and kind else None
        self._output = Linear.of(head.output, None)
        self._std_layer = head.std_layer and Linear.of(head.std_layer, None)
        self._std: Array | float = 1.0  # what is known of the std before the observation is
        if self._actions.n_continuous and not self._std_layer:
            with np.errstate(over="ignore"):  # the run reports a divergence itself
                self._std = np.exp(values(head.std_config.log_std(head.raw_std.detach())))

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self._actions, rng, steps) * self._std

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation
        if self._standardiser:
            x = standardise(x, *self._standardiser)
        drive, (*_, features) = self._encoder(x)
        if self._cell:
            state = self._cell.step(drive[0], state)[0]
            features = state[:, : len(self._output.weight)]
        x = self._output(features)
        if noise is not None:
            if self._std_layer:
                noise = noise * np.exp(log_std_of(self._std_config, self._std_layer(features))[0])
            x += noise
        if self._actions.categories:
            return x.argmax(axis=1, keepdims=True).astype(np.float32), state
        return np.tanh(x) if self._std_config.squash else x, state


class StackedActor:
    """An MLP with other weights in each environment: one batched product for each layer."""

    state_size = 0

    def __init__(
        self, inputs: Preprocessor, encoder: Encoder, head: Head, weights: dict[Tensor, Tensor]
    ) -> None:
        """`weights` holds [B, *shape] for each trainable parameter."""
        linear = [layer for layer in (*encoder.mlp, head.output) if isinstance(layer, nn.Linear)]
        pairs = [(weights[layer.weight].mT, weights[layer.bias][:, None]) for layer in linear]
        self._layers = [(values(weight).copy(), values(bias).copy()) for weight, bias in pairs]
        self._actions, self._tanh = head.actions, uses_tanh(encoder.mlp)
        standardiser = inputs.vector_moments.standardiser() if inputs.normalize else ()
        self._standardiser = [values(x) for x in standardiser]
        raw_std = weights.get(head.raw_std, head.raw_std.expand(len(pairs[0][0]), -1))
        self._std = values(head.std_config.log_std(raw_std).exp())

    def for_envs(self, envs: slice) -> Actor:
        part = copy(self)
        part._layers = [(weight[envs], bias[envs]) for weight, bias in self._layers]
        part._std = self._std[envs]
        return part

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self._actions, rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation[:, None]
        if self._standardiser:
            x = standardise(x, *self._standardiser)
        *hidden, output = self._layers
        for weight, bias in hidden:
            x = x @ weight + bias
            x = np.tanh(x) if self._tanh else np.maximum(x, 0)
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
