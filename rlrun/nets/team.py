"""The policy of a game: one network for each role, acting for all of that role's agents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.games.roles import Role
from rlrun.envs.spaces import Spaces
from rlrun.nets.distributions import Distribution
from rlrun.nets.normalizers import Preprocessor
from rlrun.nets.policy import Policy


class Member(nn.Module):
    """A role's policy, and the columns of the game's rows that are each of its agents'."""

    pixels: Tensor  # [agents, bytes]
    floats: Tensor  # [agents, floats]
    actions: Tensor  # [agents, A]
    features: Tensor  # [agents, n_features]

    def __init__(self, role: Role, policy: Policy, state: slice) -> None:
        super().__init__()
        self.role, self.policy, self.state = role, policy, state

    def find_columns(self, game: Spaces, inputs: Preprocessor) -> None:
        role, own = self.role, self.policy.inputs.codec
        pixels, floats = role.observation_columns(inputs.codec, own, game.action)
        actions, features = role.action_columns(game.action), role.feature_columns(game.action)
        found = {"pixels": pixels, "floats": floats, "actions": actions, "features": features}
        for name, columns in found.items():
            self.register_buffer(name, inputs.tensor(columns), persistent=False)

    def observations(self, rows: Tensor, floats: Tensor) -> Tensor:
        """The game's rows [T, B, D] and their floats -> its agents' rows [T, B * agents, d]."""
        zero = floats.new_zeros(*floats.shape[:-1], 1)
        own = of_each(torch.cat([floats, zero, zero + 1], -1), self.floats)
        if not self.pixels.shape[1]:
            return own
        return torch.cat([of_each(rows, self.pixels), own.view(torch.uint8)], -1)

    def states(self, state: Tensor) -> Tensor:
        """[..., B, S] -> [..., B * agents, s]"""
        *leading, games, _ = state.shape
        return state[..., self.state].reshape(
            *leading, games * len(self.role.agents), self.policy.state_size
        )


def of_each(values: Tensor, columns: Tensor) -> Tensor:
    """[T, B, D] and [agents, d] -> [T, B * agents, d]"""
    chosen = values.index_select(-1, columns.flatten())
    return chosen.unflatten(-1, tuple(columns.shape)).flatten(1, 2)


@dataclass(frozen=True)
class JointAction:
    """Each agent draws its own part. Learning is done role by role, so it need only sample."""

    parts: Sequence[Distribution]
    team: "TeamPolicy"

    def sample(self, noise: Tensor | None) -> Tensor:
        actions = []
        for member, part in zip(self.team.members, self.parts, strict=True):
            own = part.sample(None if noise is None else of_each(noise, member.features))
            actions.append(own.reshape(len(own), -1, member.actions.numel()))
        return torch.cat(actions, -1).index_select(-1, self.team.order)


class TeamPolicy(Policy):
    """An agent's action depends on its own observations alone."""

    order: Tensor  # of the members' actions, side by side, in the game's action

    def __init__(self, spaces: Spaces, roles: Sequence[Role], policies: Sequence[Policy]) -> None:
        super().__init__(spaces=spaces, inputs=Preprocessor(spaces.observation, normalize=False))
        self.members: list[Member] = []
        for role, policy in zip(roles, policies, strict=True):
            start, size = self.state_size, len(role.agents) * policy.state_size
            self.members.append(Member(role, policy, slice(start, start + size)))
            self.state_size += size
        self.roles = nn.ModuleList(self.members)
        self.sequence_length = policies[0].sequence_length
        self.on_new_layout()
        columns = np.concatenate([role.action_columns(spaces.action).ravel() for role in roles])
        self.register_buffer("order", torch.from_numpy(columns.argsort()), persistent=False)

    def on_new_layout(self) -> None:
        for member in self.members:
            member.find_columns(self.spaces, self.inputs)

    def forward(  # type: ignore[override]
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[JointAction, Tensor]:
        parts, states, floats = [], [], self.inputs.floats(observation)
        for member in self.members:
            count = len(member.role.agents)
            resets = reset[..., None].expand(-1, -1, count).flatten(1)
            rows = member.observations(observation, floats)
            part, after = member.policy(rows, member.states(state), resets)
            parts.append(part)
            states.append(after.reshape(state.shape[0], count * member.policy.state_size))
        return JointAction(parts, self), torch.cat(states, 1) if self.state_size else state
