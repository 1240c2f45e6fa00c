"""The built-in policy: an encoder, optional memory and a head."""

from typing import Annotated, Literal

from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.distributions import Distribution
from rlrun.nets.encoder import Convolutions, Encoder
from rlrun.nets.fused.actor import HalvedActor, NumpyActor
from rlrun.nets.head import Head, Spread
from rlrun.nets.inputs import Preprocessor
from rlrun.nets.layers import Activation, Init
from rlrun.nets.memory import MemoryKind, make_memory
from rlrun.nets.policy import Policy
from rlrun.types import Actor, Width


class NetworkPolicy(Policy):
    fused = True  # the command line sets this from the config's `fused`

    def __init__(
        self,
        *,
        spaces: Spaces,
        inputs: Preprocessor,
        cnn: Annotated[Convolutions | None, Key.ARCHITECTURE],
        hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE],
        activation: Annotated[Activation, Key.ARCHITECTURE],
        init: Init,
        output_gain: NonNegativeFloat,
        memory: Annotated[MemoryKind | None, Key.ARCHITECTURE],
        memory_size: Annotated[Width, Key.ARCHITECTURE],
        sequence_length: PositiveInt,
        head: Literal["auto", "gaussian", "categorical"],
        spread: Spread,
    ) -> None:
        super().__init__(spaces=spaces, inputs=inputs)
        _check_fit(spaces, cnn, head)

        def encoder(sizes: list[int]) -> Encoder:
            return Encoder(inputs, cnn=cnn, hidden_sizes=sizes, activation=activation, init=init)

        self.encoder, self.has_cnn = encoder(hidden_sizes), cnn is not None
        self.memory = make_memory(memory, self.encoder.size, memory_size) if memory else None
        self.feature_size = memory_size if memory else self.encoder.size
        if self.memory:
            self.state_size, self.sequence_length = self.memory.state_size, sequence_length
        own_network = spread.std_source == "network" and spaces.action.n_continuous
        self.std_encoder = encoder(spread.std_hidden_sizes) if own_network else None
        self.head = Head(
            spaces.action,
            size=self.feature_size,
            std_size=self.std_encoder.size if self.std_encoder else self.feature_size,
            spread=spread,
            init=init,
            output_gain=output_gain,
        )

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
        return self.head(features, std_features, self.inputs.mask(observation))

    @property
    def may_fuse(self) -> bool:
        """Never a subclass, since the fast paths would ignore whatever it overrides."""
        return type(self) is NetworkPolicy and self.fused

    def actor(self) -> Actor:
        parts = self.inputs, self.encoder, self.memory, self.head
        if self.may_fuse:
            if NumpyActor.covers(*parts):  # on a GPU too, whose weights it copies
                return NumpyActor(*parts)
            if self.has_cnn and self.inputs.device.type == "cpu":
                return HalvedActor(self)
        return super().actor()


def _check_fit(spaces: Spaces, cnn: Convolutions | None, head: str) -> None:
    if cnn and not spaces.observation.images:
        raise InputError(
            f"A convolutional policy needs an image, but observations are "
            f"{spaces.observation.space}. Use policy=mlp, or policy=lstm for memory."
        )
    misfit = {"gaussian": spaces.action.categories, "categorical": spaces.action.n_continuous}
    if misfit.get(head):
        raise InputError(
            f"A {head} policy cannot act in {spaces.action.space}. Use the policy without "
            f"'{head}_' in its name, such as policy=mlp, which suits its head to the space."
        )
