"""Which agents share a policy, and where each one's own rows lie in the game's."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Discrete

from rlrun.envs.games.game import CRITIC, PRIVILEGED, STATE
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec, Choices
from rlrun.envs.spaces.nested import Path, subspaces
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.types import Array

# The keys of the observation that a role's networks are built for.
_OWN, _IDENTITY, _EVERYONE = "own", "identity", "everyone"


@dataclass(frozen=True)
class Role:
    name: str
    agents: Sequence[Any]
    spaces: Spaces  # of one of them

    def action_columns(self, game: ActionCodec) -> Array:
        """[agents, A], into the game's action."""
        return np.array([_action_columns(game, agent)[0] for agent in self.agents])

    def feature_columns(self, game: ActionCodec) -> Array:
        """[agents, n_features], into the game's noise or previous action."""
        return np.array([_action_columns(game, agent)[1] for agent in self.agents])

    def observation_columns(
        self, game: ObservationCodec, own: ObservationCodec, actions: ActionCodec
    ) -> tuple[Array, Array]:
        """[agents, bytes] into the game's bytes, and [agents, floats] into its floats.

        Those are taken to be followed by a zero and a one, which make each agent's identity.
        """
        count, found = len(self.agents), _columns_by_path(game)
        pixels = np.zeros((count, own.n_bytes), np.int64)
        floats = np.full((count, own.n_floats), game.n_floats)
        features = self.feature_columns(actions)
        for i, agent in enumerate(self.agents):
            for view in own.views:
                for image in view.images:
                    target = pixels if image.in_bytes else floats
                    target[i, image.columns] = found[_in_game(image.path, agent)]
                for path, _, columns in view.vectors:
                    if path == (_IDENTITY,):
                        floats[i, columns.start + i] += 1
                    else:
                        floats[i, columns] = found[_in_game(path, agent)]
        if own.masked:
            options = features[:, self.spaces.action.n_continuous :] - actions.n_continuous
            floats[:, own.mask] = game.mask.start + options
        if own.previous_action:
            floats[:, own.previous] = game.previous.start + features
        return pixels, floats


def roles_in(game: Spaces, *, shared: bool, identity: bool, global_state: bool) -> list[Role]:
    """With `shared`, the agents whose spaces are the same make one role."""
    observations, actions = game.observation.space, game.action.space
    assert isinstance(observations, Dict) and isinstance(actions, Dict)
    critic: Any = observations.spaces.get(CRITIC, Dict())
    groups: list[tuple[Any, list[Any]]] = []
    for agent in actions:
        privileged = critic[PRIVILEGED][agent] if PRIVILEGED in critic.spaces else None
        kind = observations[agent], actions[agent], privileged
        if alike := [agents for other, agents in groups if shared and other == kind]:
            alike[0].append(agent)
        else:
            groups.append((kind, [agent]))

    roles, names = [], _names([agents for _, agents in groups])
    for name, ((own, action_space, privileged), agents) in zip(names, groups, strict=True):
        parts = {_OWN: own, PRIVILEGED: privileged}
        parts[_IDENTITY] = Discrete(len(agents)) if identity and len(agents) > 1 else None
        if global_state and STATE in critic.spaces:
            parts[STATE] = critic[STATE]
        elif global_state:
            parts[_EVERYONE] = Dict([(agent, observations[agent]) for agent in actions])
        space = Dict([(key, part) for key, part in parts.items() if part is not None])
        critic_keys = [key for key in space if key != _OWN or privileged is None]
        action = ActionCodec(action_space, game.action.scale)
        codec = ObservationCodec(
            space,
            action,
            keys=[key for key in space if key in (_OWN, _IDENTITY)],
            critic_keys=critic_keys if global_state or privileged is not None else None,
            masked=game.observation.masked and bool(action.categories),
            previous_action=game.observation.previous_action,
        )
        roles.append(Role(name, agents, Spaces(codec, action)))
    return roles


def _names(groups: list[list[Any]]) -> list[str]:
    """`adversary` for adversary_0 and adversary_1, and otherwise that of the first agent."""
    stems = [{re.sub(r"[_\- ]?\d+$", "", str(agent)) for agent in agents} for agents in groups]
    return [
        min(stem) if len(stem) == 1 and min(stem) and stems.count(stem) == 1 else str(agents[0])
        for stem, agents in zip(stems, groups, strict=True)
    ]


def _in_game(path: Path, agent: Any) -> Path:
    """Where the game's observation has a leaf of this agent's."""
    key, *rest = path
    places = {_OWN: [agent], _EVERYONE: [], STATE: [CRITIC, STATE]}
    return (*places.get(str(key), [CRITIC, PRIVILEGED, agent]), *rest)


def _columns_by_path(codec: ObservationCodec) -> dict[Path, range]:
    slices = {image.path: image.columns for view in codec.views for image in view.images}
    slices |= {path: columns for view in codec.views for path, _, columns in view.vectors}
    return {path: range(columns.start, columns.stop) for path, columns in slices.items()}


def _action_columns(game: ActionCodec, agent: Any) -> tuple[list[int], list[int]]:
    """Of the agent's action and of its features, in each of which continuous values come first."""
    found: dict[bool, list[int]] = defaultdict(list)
    leaves = subspaces(game.space, "action")
    for (path, _), part, columns in zip(leaves, game.parts, game.columns, strict=True):
        if path[0] == agent:
            found[isinstance(part, Choices)] += range(columns.start, columns.stop)
    starts = game.n_continuous + np.cumsum([0, *game.categories], dtype=int)
    choices = (column - game.n_continuous for column in found[True])
    options = [feature for i in choices for feature in range(starts[i], starts[i + 1])]
    return found[False] + found[True], found[False] + options
