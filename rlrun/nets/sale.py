"""The networks of TD7, which read learned embeddings of a state and of a state with an action."""

from typing import Annotated

import torch
from torch import Tensor, nn

from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.critics import StackedLinear
from rlrun.nets.distributions import Distribution
from rlrun.nets.encoders import Activation, mlp
from rlrun.nets.normalizers import Preprocessor
from rlrun.nets.policy import Policy
from rlrun.types import Width

_SAMPLING_LOG_STD = -2.3  # of 0.1, only for evaluation with --stochastic


def unit_size(x: Tensor) -> Tensor:
    """Scaled to a mean absolute value of 1."""
    return x / x.abs().mean(-1, keepdim=True).clamp(min=1e-8)


def three_layers(inputs: int, width: int, outputs: int, activation: Activation) -> nn.Sequential:
    return mlp([inputs, width, width], activation, "torch").append(nn.Linear(width, outputs))


class EmbeddingPolicy(Policy):
    """Its `embedding` of a state is not trained with it. TD7 replaces that from time to time."""

    squash = True

    def __init__(
        self, *, spaces: Spaces, inputs: Preprocessor, width: Annotated[Width, Key.ARCHITECTURE]
    ) -> None:
        super().__init__(spaces=spaces, inputs=inputs)
        if inputs.image_shapes or inputs.critic.image_shapes:
            raise InputError("TD7 cannot learn from images. Use algo=td3 policy=cnn.")
        self.width, size = width, inputs.vector_size
        self.embedding = three_layers(size, width, width, "elu").requires_grad_(False)
        self.first = nn.Linear(size, width)
        self.rest = three_layers(2 * width, width, spaces.action.n_features, "relu")

    def embed(self, vector: Tensor) -> Tensor:
        return unit_size(self.embedding(vector))

    def output(self, vector: Tensor, embedded: Tensor) -> Tensor:
        """The action, before tanh."""
        return self.rest(torch.cat([unit_size(self.first(vector)), embedded], -1))

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        vector = self.inputs(observation).vector
        output = self.output(vector, self.embed(vector))
        return self.over_actions(output, output.new_full((), _SAMPLING_LOG_STD), observation), state


class EmbeddingCritics(nn.Module):
    """Their `embedding` of a state's embedding and an action is not trained with them either."""

    def __init__(self, inputs: int, action_size: int, width: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.embedding = three_layers(width + action_size, width, width, "elu").requires_grad_(
            False
        )
        self.first = StackedLinear(count, inputs + action_size, width)
        self.rest = nn.Sequential(
            *(StackedLinear(count, 3 * width, width), nn.ELU()),
            *(StackedLinear(count, width, width), nn.ELU()),
            StackedLinear(count, width, 1),
        )

    def forward(self, vector: Tensor, action: Tensor, embedded: Tensor) -> Tensor:
        """[N, V], [N, A], [N, width] -> [count, N]"""
        both = torch.cat([self.embedding(torch.cat([embedded, action], -1)), embedded], -1)
        own = unit_size(self.first(torch.cat([vector, action], -1).expand(self.count, -1, -1)))
        return self.rest(torch.cat([own, both.expand(self.count, -1, -1)], -1)).squeeze(-1)
