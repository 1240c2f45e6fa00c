"""Saving a Gymnasium environment in mid-episode.

Simulators cannot be pickled, and few can report their state. But each episode has a seed of its
own, so that seed and the actions since are enough to play the episode again. A running checksum of
observations and rewards shows whether the replay arrived at the same place.
"""

import copy
import struct
import zlib
from collections import deque
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.group import NotRestored
from rlrun.envs.spaces import Spaces
from rlrun.envs.tasks import Tasked, tasked_of
from rlrun.envs.wrappers import as_number, layers, seeded_reset, set_clock
from rlrun.types import Array, State, Task

LONGEST_REPLAY = 100_000  # steps of one episode
_BOOKKEEPING = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, Tasked)


class ReplayableEnv:
    """One environment that writes its observations into rows, and remembers its episode."""

    def __init__(self, env: gym.Env[Any, Any], spaces: Spaces) -> None:
        self.env, self._spaces = env, spaces
        *wrappers, base = layers(env)
        self.tasked = tasked_of(env)
        can_save = hasattr(base, "state_dict") and hasattr(base, "load_state_dict")
        self._saves_itself = can_save and all(isinstance(layer, _BOOKKEEPING) for layer in wrappers)
        self._seed = self._steps = self._checksum = 0
        self._actions = bytearray()

    def reset(self, seed: int, row: Array, task: Task) -> None:
        if self.tasked:
            self.tasked.set_task(task)  # first, as it may choose what lies under the wrappers
        observation, info = seeded_reset(self.env, seed)
        self._spaces.observation.encode(observation, info, row)
        self._seed, self._steps, self._checksum = seed, 0, zlib.crc32(row.data)
        self._actions.clear()

    def step(self, action: Any, drawn: Array, row: Array) -> tuple[float, bool, bool, Any]:
        """Apply `action`, which the policy drew as the row `drawn`."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._spaces.observation.encode(observation, info, row)
        if not isinstance(reward, float):
            reward = as_number(reward)
        self._steps += 1
        self._checksum = zlib.crc32(struct.pack("d", reward), zlib.crc32(row.data, self._checksum))
        if self._steps <= LONGEST_REPLAY:
            self._actions += drawn.tobytes()
        return reward, bool(terminated), bool(truncated), info

    def snapshot(self) -> State:
        state: State = {"seed": self._seed, "steps": self._steps}
        if self.tasked:
            state["task"] = self.tasked.task
        base: Any = self.env.unwrapped
        if self._saves_itself:
            rng = base.np_random.bit_generator.state
            return state | {"own": copy.deepcopy(base.state_dict()), "rng": rng}
        return state | {
            "actions": np.frombuffer(bytes(self._actions), np.float32),
            "checksum": self._checksum,
            "attributes": _attributes(self.env),
        }

    def restore(self, state: State) -> str | None:
        if "own" in state and self._saves_itself:
            self._load(state)
            return None
        if "actions" not in state:
            raise NotRestored("its state was saved by another implementation of it")
        if state["steps"] > LONGEST_REPLAY:
            raise NotRestored(f"an episode is over {LONGEST_REPLAY:,} steps, too long to replay")
        return self._replay(state)

    def _load(self, state: State) -> None:
        base: Any = self.env.unwrapped
        self.reset(state["seed"], self._spaces.observation.empty(), state.get("task"))
        base.np_random.bit_generator.state = state["rng"]
        base.load_state_dict(copy.deepcopy(state["own"]))
        self._steps = state["steps"]
        set_clock(self.env, self._steps)

    def _replay(self, state: State) -> str | None:
        generators = GlobalGenerators().state_dict()
        row = self._spaces.observation.empty()
        rows = state["actions"].reshape(-1, self._spaces.action.size)
        worlds = _box2d_worlds(self.env)
        self.reset(state["seed"], row, state.get("task"))
        if any(world is earlier for world in _box2d_worlds(self.env) for earlier in worlds):
            # As in BipedalWalker, where a replay can match and a later step still differ.
            raise NotRestored("its Box2D world outlives a reset")
        for action, drawn in zip(self._spaces.action.decode(rows), rows, strict=True):
            _, terminated, truncated, _ = self.step(action, drawn, row)
            if terminated or truncated:
                break
        drew_globally = GlobalGenerators().state_dict() != generators
        cause = "it draws from a global random generator in place of self.np_random"
        if (self._steps, self._checksum) != (state["steps"], state["checksum"]):
            raise NotRestored(
                cause if drew_globally else "the same seed and actions gave another episode"
            )
        if drew_globally:
            return cause
        now, then = _attributes(self.env), state["attributes"]
        if changed := sorted(name for name in now | then if now.get(name) != then.get(name)):
            return f"it keeps state from one episode to the next ({', '.join(changed[:5])})"
        return None


def _box2d_worlds(env: gym.Env[Any, Any]) -> list[object]:
    return [value for value in vars(env.unwrapped).values() if type(value).__name__ == "b2World"]


def _attributes(env: gym.Env[Any, Any]) -> dict[str, int]:
    """A checksum of each numeric attribute of the environment, and of users' wrappers.

    An episode counter or a private generator may change nothing until much later, so a replay can
    match without them. Comparing these catches that.
    """
    return {
        name: zlib.crc32(numbers)
        for layer in layers(env)
        if not type(layer).__module__.startswith("gymnasium.wrappers")
        for name, value in vars(layer).items()
        if (numbers := b"".join(_numbers(value, depth=3)))
    }


def _numbers(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, bool | int | float | np.number | np.bool):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray):
        yield b"" if value.dtype.hasobject else value.tobytes()
    elif isinstance(value, np.random.Generator):
        yield repr(value.bit_generator.state).encode()
    elif isinstance(value, np.random.RandomState):
        yield from _numbers(value.get_state(), depth=1)
    elif depth and isinstance(value, dict | list | tuple | deque):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item, depth - 1)
