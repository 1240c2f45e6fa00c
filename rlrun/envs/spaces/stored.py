"""A policy's spaces as plain data, so that it can be built without its environment."""

import json
from typing import Any

import numpy as np
from gymnasium import spaces

from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec


def describe_spaces(both: Spaces) -> str:
    codec, action = both.observation, both.action
    layout = {name: getattr(codec, name) for name in ("masked", "previous_action", "in_trials")}
    described = [_describe(codec.chosen), _describe(action.space), action.scale, layout]
    return json.dumps(described, default=str)


def rebuild_spaces(description: str) -> Spaces:
    """With only the keys of the observation that the policy sees."""
    observation, action, scale, layout = json.loads(description)
    actions = ActionCodec(_rebuild(*action), scale)
    return Spaces(ObservationCodec(_rebuild(*observation), actions, **layout), actions)


def _describe(space: Any) -> list[Any]:
    if isinstance(space, spaces.Dict):
        return ["Dict", *([key, _describe(child)] for key, child in space.items())]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", *map(_describe, space)]
    if isinstance(space, spaces.Box):
        bounds = (
            x.flat[0] if x.size and (x == x.flat[0]).all() else x for x in (space.low, space.high)
        )
        return ["Box", *(x.tolist() for x in bounds), space.shape, np.dtype(space.dtype).name]
    if isinstance(space, spaces.Discrete):
        return ["Discrete", int(space.n), int(space.start)]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec.tolist(), space.start.tolist(), str(space.dtype)]
    return ["MultiBinary", space.shape]


def _rebuild(kind: str, *parts: Any) -> spaces.Space[Any]:
    match kind:
        case "Dict":
            return spaces.Dict([(key, _rebuild(*child)) for key, child in parts])
        case "Tuple":
            return spaces.Tuple(_rebuild(*child) for child in parts)
        case "Box":
            *bounds, shape, dtype = parts
            low, high = (np.full(shape, bound, dtype) for bound in bounds)
            return spaces.Box(low, high, tuple(shape), dtype)
        case "Discrete":
            return spaces.Discrete(parts[0], start=parts[1])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(parts[0], parts[2], start=parts[1])
    return spaces.MultiBinary(parts[0])
