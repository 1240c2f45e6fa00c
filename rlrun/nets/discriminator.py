"""A network that tells an expert's steps from a learner's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.actions import ActionCodec
from rlrun.envs.members import action_rows, actions_of
from rlrun.nets.encoder import Encoder, convolutions_to_match
from rlrun.nets.inputs import per_chunk
from rlrun.nets.layers import Activation, initialised
from rlrun.nets.policy import Policy
from rlrun.types import Array


class Pairs(NamedTuple):
    observation: Tensor  # [N, D]
    action: Tensor  # [N, n_features]

    def draw(self, count: int, rng: np.random.Generator) -> "Pairs":
        index = torch.from_numpy(rng.integers(len(self.action), size=count)).to(self.action.device)
        return Pairs(self.observation[index], self.action[index])

    def chunks(self) -> list["Pairs"]:
        size = per_chunk(self.observation.shape[1])
        return list(map(Pairs, self.observation.split(size), self.action.split(size)))


class Discriminator(nn.Module):
    """Shares the policy's normalisation, and has convolutions if the policy has."""

    def __init__(self, policy: Policy, hidden_sizes: Sequence[int], activation: Activation) -> None:
        super().__init__()
        self._spaces, self._unit = policy.spaces, ActionCodec(policy.spaces.action.space, 1.0)
        # Not the module itself, which the policy saves.
        self._inputs, self._tensor = policy.inputs.forward, policy.inputs.tensor
        self.encoder = Encoder(
            policy.inputs,
            cnn=convolutions_to_match(policy),
            hidden_sizes=hidden_sizes,
            activation=activation,
            init="orthogonal",
            extra_size=self._unit.n_features,
        )
        self.output = initialised(nn.Linear(self.encoder.size, 1), "orthogonal", 0.01)

    def pairs(self, observation: Array, action: Array) -> Pairs:
        """Rows [N, D] and [N, A], with actions as the environment got them.

        An expert's are never beyond the bounds, so an unclipped one would give the learner away.
        So would the previous action in a row.
        """
        codec = self._spaces.observation
        if codec.previous_action:
            observation = observation.copy()
            codec.floats(observation)[:, codec.previous] = 0
        clipped = action_rows(self._unit, actions_of(self._spaces.action, action))
        return Pairs(self._tensor(observation), self._tensor(self._unit.features(clipped)))

    def forward(self, pairs: Pairs) -> Tensor:
        """[N]: the log-odds that each is the expert's."""
        return self.output(self.encoder(self._inputs(pairs.observation), pairs.action)).squeeze(-1)
