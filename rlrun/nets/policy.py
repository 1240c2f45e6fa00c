"""The interface of a policy, and the built-in network and random policies."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from rlrun.compile import Compiled, compiled
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.maths.trees import map_tensors
from rlrun.nets.actors import HalvedActor, NumpyActor
from rlrun.nets.distributions import Distribution, draw_noise, over_actions
from rlrun.nets.encoders import Activation, Convolutions, Encoder, Init
from rlrun.nets.heads import Head, StdConfig
from rlrun.nets.normalizers import Preprocessor
from rlrun.nets.recurrent import RecurrentKind, RecurrentLayer, make_recurrent
from rlrun.types import Actor, Array, Metrics, Width

P = TypeVar("P", bound="Policy")


class Policy(nn.Module):
    """(observation, state, reset) -> (distribution, state). It hides no state."""

    state_size = 0  # values of recurrent state
    sequence_length = 1  # steps that gradients flow back through that state
    has_deterministic_action = True  # if not, evaluation samples
    has_trunk = False  # whether it has `trunk` and `distribution`, so a value head can share them
    squash = False  # whether `over_actions` passes continuous values through tanh

    def __init__(self, *, spaces: Spaces, inputs: Preprocessor) -> None:
        super().__init__()
        self.spaces, self.inputs = spaces, inputs

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        """Rows [T, B, D], the state before them [B, S], and where episodes start [T, B]."""
        raise NotImplementedError

    def over_actions(self, output: Tensor, log_std: Tensor, observation: Tensor) -> Distribution:
        """The distribution that suits the action space, and heeds the observation's mask.

        `output` [T, B, n_features] holds the means, and then every choice's logits.
        `log_std` broadcasts to [T, B, n_continuous].
        """
        mask = self.inputs.mask(observation)
        return over_actions(self.spaces.action, output, log_std, mask, squash=self.squash)

    def actor(self) -> Actor:
        """Acts with the present weights. Ask again after they change."""
        function = compiled(self.action_and_state)
        native = function.is_native and self.inputs.device.type == "cpu"
        if native and isinstance(function, Compiled) and not self.splits_across_threads:
            return CompiledActor(self, function)
        return self._eager_actor()

    def _eager_actor(self) -> Actor:
        return TorchActor(self)

    @torch.no_grad()
    def action_and_state(self, observation: Tensor, state: Tensor, noise: Tensor | None) -> Tensor:
        """[B, A + S]: the action, and then the next state. The caller clears the state."""
        reset = state.new_zeros((1, len(observation)), dtype=torch.bool)
        distribution, after = self(observation[None], state, reset)
        return torch.cat([distribution.sample(None if noise is None else noise[None])[0], after], 1)

    @property
    def splits_across_threads(self) -> bool:
        """Whether its passes are heavy enough for two threads, and safe to run in them."""
        return False

    def on_new_layout(self) -> None:
        """An export has given every `Preprocessor` in it another codec."""

    def extra_metrics(self) -> Metrics:
        """Whatever of its own the policy wants in each row of the log."""
        return {}

    def widen_spread(self) -> bool:
        """Called when a batch gives nothing to learn from. Returns whether it explores more now."""
        return False

    def trainable(self) -> list[nn.Parameter]:
        """Without the empty ones, such as a `log_std` when no action is continuous."""
        return [p for p in self.parameters() if p.requires_grad and p.numel()]


def distribution_of(
    policy: Policy, observation: Tensor, state: Tensor | None = None, at: Tensor | None = None
) -> Any:
    """Over a minibatch's observations [N, D], or the steps `at` [N] of its sequences [T, B, D]."""
    rows = observation if policy.state_size else observation[None]
    reset = rows.new_zeros(rows.shape[:2], dtype=torch.bool)
    if state is None:
        state = rows.new_zeros((rows.shape[1], policy.state_size), dtype=torch.float32)
    steps = map_tensors(lambda x: x.flatten(0, 1), policy(rows, state, reset)[0])
    return steps if at is None else map_tensors(lambda x: x.index_select(0, at), steps)


def target_of(policy: P) -> P:
    """A frozen copy, which shares the running statistics."""
    shared = {id(part): part for part in (policy.inputs, policy.spaces)}
    return deepcopy(policy, shared).requires_grad_(False)


@dataclass(frozen=True)
class TorchActor:
    policy: Policy

    @property
    def state_size(self) -> int:
        return self.policy.state_size

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self.policy.spaces.action, rng, steps)

    @torch.inference_mode()
    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        tensor, size = self.policy.inputs.tensor, self.policy.spaces.action.size
        inputs = tensor(observation), tensor(state), None if noise is None else tensor(noise)
        output = self.policy.action_and_state(*inputs).numpy(force=True)
        return output[:, :size], output[:, size:]


class CompiledActor:
    """In another process, or if it cannot be compiled, it is the policy's eager actor."""

    def __init__(self, policy: Policy, function: Compiled) -> None:
        self._policy, self._function, self.state_size = policy, function, policy.state_size
        self._kind: object = None

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self._policy.spaces.action, rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        arrays = observation, state, noise
        if self._kind != (kind := (len(observation), noise is None)):
            tensors = (None if array is None else torch.from_numpy(array) for array in arrays)
            self._kind, self._program = kind, self._function.prepared(*tensors)
        elif self._program:
            self._program.load_arrays(arrays)
        if not self._program:
            return TorchActor(self._policy).act(*arrays)
        output, size = self._program.array(), self._policy.spaces.action.size
        return output[:, :size], output[:, size:]

    def __reduce__(self) -> tuple[Any, ...]:
        return _itself, (self._policy._eager_actor(),)


def _itself(actor: Actor) -> Actor:
    return actor


class NetworkPolicy(Policy):
    """An encoder, an optional recurrent layer and a head."""

    has_trunk = True

    def __init__(
        self,
        *,
        spaces: Spaces,
        inputs: Preprocessor,
        cnn: Annotated[Convolutions | None, Key.ARCHITECTURE],
        hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE],
        activation: Annotated[Activation, Key.ARCHITECTURE],
        layer_norm: Annotated[bool, Key.ARCHITECTURE],
        batch_norm: Annotated[bool, Key.ARCHITECTURE],
        init: Init,
        output_gain: NonNegativeFloat,
        memory: Annotated[RecurrentKind | None, Key.ARCHITECTURE],
        memory_size: Annotated[Width, Key.ARCHITECTURE],
        sequence_length: PositiveInt,
        head: Literal["auto", "gaussian", "categorical"],
        std: StdConfig,
    ) -> None:
        super().__init__(spaces=spaces, inputs=inputs)
        _check_fit(spaces, cnn, head)
        self.squash = std.squash

        def encoder(sizes: list[int]) -> Encoder:
            return Encoder(
                inputs,
                cnn=cnn,
                hidden_sizes=sizes,
                activation=activation,
                init=init,
                layer_norm=layer_norm,
                batch_norm=batch_norm,
            )

        self.encoder, self.has_cnn = encoder(hidden_sizes), cnn is not None
        self.memory = make_recurrent(memory, self.encoder.size, memory_size) if memory else None
        self.feature_size = memory_size if memory else self.encoder.size
        if self.memory:
            self.state_size, self.sequence_length = self.memory.state_size, sequence_length
        own_network = std.std_source == "network" and spaces.action.n_continuous
        self.std_encoder = encoder(std.std_hidden_sizes) if own_network else None
        self.head = Head(
            spaces.action,
            size=self.feature_size,
            std_size=self.std_encoder.size if self.std_encoder else self.feature_size,
            std_config=std,
            init=init,
            output_gain=output_gain,
        )

    def widen_spread(self) -> bool:
        return self.head.widen_spread()

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        features, state = self.trunk(observation, state, reset)
        return self.distribution(features, observation), state

    def trunk(self, observation: Tensor, state: Tensor, reset: Tensor) -> tuple[Tensor, Tensor]:
        """The features [T, B, F] that the head reads, and the last state."""
        features = self.encoder(self.inputs(observation, channels_last=self.has_cnn))
        return self.memory(features, state, reset) if self.memory else (features, state)

    def distribution(self, features: Tensor, observation: Tensor) -> Distribution:
        std_features = self.std_encoder(self.inputs(observation)) if self.std_encoder else features
        output, log_std = self.head(features, std_features)
        return self.over_actions(output, log_std, observation)

    @property
    def numpy_parts(self) -> tuple[Preprocessor, Encoder, RecurrentLayer | None, Head] | None:
        """For a NumPy actor, and so never of a subclass, whose overrides that would ignore."""
        own = type(self) is NetworkPolicy
        return (self.inputs, self.encoder, self.memory, self.head) if own else None

    @property
    def splits_across_threads(self) -> bool:
        return bool(self.has_cnn and self.numpy_parts and self.inputs.device.type == "cpu")

    def _eager_actor(self) -> Actor:
        if (parts := self.numpy_parts) and NumpyActor.covers(*parts):
            return NumpyActor(*parts)  # on a GPU too, whose weights it copies
        actor = super()._eager_actor()
        return HalvedActor(actor) if self.splits_across_threads else actor


def _check_fit(spaces: Spaces, cnn: Convolutions | None, head: str) -> None:
    if cnn and not spaces.observation.images:
        raise InputError(
            f"A convolutional policy needs an image, but observations are "
            f"{spaces.observation.space}. Use policy=mlp, or policy=lstm for a recurrent one."
        )
    misfit = {"gaussian": spaces.action.categories, "categorical": spaces.action.n_continuous}
    if misfit.get(head):
        raise InputError(
            f"A {head} policy cannot act in {spaces.action.space}. Use the policy without "
            f"'{head}_' in its name, such as policy=mlp, which suits its head to the space."
        )


class RandomPolicy(Policy):
    """Has no weights and cannot be trained."""

    has_deterministic_action = False

    def actor(self) -> Actor:
        return RandomActor(self.spaces)


@dataclass(frozen=True)
class RandomActor:
    """Uniform over the allowed choices, and over the outputs that span a Box."""

    spaces: Spaces
    state_size: int = 0

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return rng.random((steps, self.spaces.action.n_features), np.float32)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        assert noise is not None
        codec = self.spaces.observation
        return self.spaces.action.at_random(noise, codec.floats(observation)[:, codec.mask]), state
