"""Scripted experts, for `algo.expert=rlrun.experts:NAME`."""

from typing import Any

from rlrun.errors import InputError
from rlrun.types import Array


def point(observation: Array, env: Any) -> Array:
    """Heads for the goal. The move is clipped to a stride."""
    if not hasattr(env.unwrapped, "goal"):
        raise InputError("algo.expert=rlrun.experts:point is for env=point.")
    return env.unwrapped.goal - observation[:2]
