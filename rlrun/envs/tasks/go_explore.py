"""Cells: coarse descriptions of where an environment is, so that like states count as one."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from rlrun.envs.info import Parcel
from rlrun.envs.locate import load_observation_function
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.nested import value_at
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.wrappers import Env, SeededStart, as_number, set_clock
from rlrun.errors import InputError, RunError
from rlrun.marks import Key
from rlrun.types import Array, Settings, Task

Describe = Callable[[Any, dict[str, Any]], Any]  # an observation and its info -> plain data


@dataclass(frozen=True, kw_only=True)
class Cells(Settings):
    cell_source: Annotated[Literal["auto", "pixels", "ram", "vector"], Key.FIXED]
    cell_screen: Annotated[tuple[PositiveInt, PositiveInt], Key.FIXED]
    cell_shades: Annotated[PositiveInt, Key.FIXED]
    cell_addresses: Annotated[list[Annotated[int, Field(ge=0, lt=128)]] | None, Key.FIXED]
    cell_width: Annotated[PositiveFloat | list[PositiveFloat], Key.FIXED]
    cell_function: Annotated[str | None, Key.FIXED, Key.PATH, Key.CODE]

    def namer(self, env: Env, keys: list[str] | None) -> Callable[[Any, dict[str, Any]], int]:
        """From an observation of `env` and its info, to a number that names the cell."""
        describe = self._describer(env, keys)

        def name(observation: Any, info: dict[str, Any]) -> int:
            cell = describe(observation, info)
            try:
                text = json.dumps(cell, default=lambda array: array.tolist(), sort_keys=True)
            except (AttributeError, TypeError):
                raise InputError(
                    f"algo.cell_function gave {cell!r}, but a cell must be numbers, strings or "
                    "NumPy arrays, in lists, tuples and dicts."
                ) from None
            return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())

        return name

    def _describer(self, env: Env, keys: list[str] | None) -> Describe:
        if self.cell_function:
            return load_observation_function(self.cell_function, "algo.cell_function", env)
        source = self.cell_source
        if source == "ram" or (source == "auto" and self.cell_addresses):
            return self._ram(env)
        codec = ObservationCodec(
            env.observation_space, ActionCodec(env.action_space, None), keys=keys
        )
        if source == "auto":
            source = "pixels" if codec.images else "vector"
        if not (codec.images if source == "pixels" else codec.vector_size):
            raise InputError(
                f"algo.cell_source={source} does not suit observations in {codec.space}. Use "
                "algo.cell_source=auto, or algo.cell_function."
            )
        row, coarsen = codec.empty(), self._pixels if source == "pixels" else self._vector

        def describe(observation: Any, info: dict[str, Any]) -> Any:
            codec.encode(observation, {}, row)
            return coarsen(codec, row)

        return describe

    def _ram(self, env: Env) -> Describe:
        if not (ale := getattr(env.unwrapped, "ale", None)):
            raise InputError("Cells from RAM need env=atari. Use algo.cell_function for this one.")
        addresses = self.cell_addresses or slice(None)
        return lambda *_: self._binned(ale.getRAM()[addresses])

    def _vector(self, codec: ObservationCodec, row: Array) -> Array:
        return self._binned(codec.floats(row)[codec.vector])

    def _binned(self, values: Array) -> Array:
        if isinstance(self.cell_width, list) and len(self.cell_width) != len(values):
            raise InputError(
                f"algo.cell_width has {len(self.cell_width)} numbers, and a cell has "
                f"{len(values)} values. Give one for each, or one for all."
            )
        return np.floor(values / self.cell_width) + 0.0  # the sum turns -0.0 into 0.0

    def _pixels(self, codec: ObservationCodec, row: Array) -> list[Array]:
        screens = []
        for image in codec.images:
            pixels = (row if image.in_bytes else codec.floats(row))[image.columns]
            grey = torch.from_numpy(pixels.reshape(image.shape)).float().mean(0, keepdim=True)
            small = torch.nn.functional.adaptive_avg_pool2d(grey, self.cell_screen[::-1]).numpy()
            white = value_at(codec.space, image.path).high.max()
            screens.append(np.floor(small * self.cell_shades / (white if white < np.inf else 1)))
        return screens


CELL_REACHED = "sighting"  # the key in `info`


class ArchiveEntry(NamedTuple):
    """The end of a trajectory from the one start. As a plain tuple, it is `Returning`'s task."""

    cell: int
    score: float
    actions: Array  # [N, A]
    emulator: Array  # its state in bytes, or nothing


class Returning(gym.Wrapper[Any, Any, Any, Any]):
    """A family whose task is a `ArchiveEntry`, where its episodes begin.

    It gets there by playing the actions again or, if `emulated`, by loading Atari's state. A step
    that enters a cell for the first time in the episode, or with a higher score, has the cell and
    that state as `info[CELL_REACHED]`. With `one_life`, a fall in `info["lives"]` cuts the episode.
    """

    def __init__(
        self,
        env: Env,
        *,
        seed: int,
        actions: ActionCodec,
        cells: Cells,
        keys: list[str] | None,
        emulated: bool,
        one_life: bool,
    ) -> None:
        super().__init__(SeededStart(env, seed))
        self._actions, self._cell_of = actions, cells.namer(env, keys)
        self._ale = env.get_wrapper_attr("ale") if emulated else None
        self._one_life, self._first = one_life, self.env.reset()
        nothing = np.zeros((0, actions.size), np.float32)
        self.start = self._place = ArchiveEntry(
            self._cell_of(*self._first), 0.0, nothing, self._state()
        )

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        return self.start

    def set_task(self, task: Task) -> None:
        self._place = ArchiveEntry(*task)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._score, self._seen = self._place.score, dict[int, float]()
        observation, info = self._load() if self._ale else self._replay()
        self._lives = info.get("lives", 0)
        return observation, info

    def _load(self) -> tuple[Any, dict[str, Any]]:
        """The emulator cannot draw a loaded state, and random actions need no observation."""
        import ale_py

        assert self._ale
        self._ale.restoreState(ale_py.ALEState(self._place.emulator.tobytes()))
        set_clock(self.env, len(self._place.actions))
        return self._first[0], {"lives": self._ale.lives()}

    def _replay(self) -> tuple[Any, dict[str, Any]]:
        (observation, info), score, done = self.env.reset(), 0.0, False
        for action in self._actions.decode(self._place.actions):
            observation, reward, terminated, truncated, info = self.env.step(action)
            score += as_number(reward)
            if done := terminated or truncated:
                break
        same_cell = not done and self._cell_of(observation, info) == self._place.cell
        if not (same_cell and np.isclose(score, self._place.score)):
            raise RunError(
                "The same seed and actions led somewhere else, so Go-Explore cannot return. The "
                "environment must draw all its randomness from self.np_random, and keep nothing "
                "from one episode to the next."
            )
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._score += as_number(reward)
        before, self._lives = self._lives, info.get("lives", self._lives)
        truncated = truncated or (self._one_life and self._lives < before)
        if not (terminated or truncated):
            cell = self._cell_of(observation, info)
            if self._score > self._seen.get(cell, -np.inf):
                self._seen[cell] = self._score
                info = info | {CELL_REACHED: Parcel((cell, self._state()))}
        return observation, reward, terminated, truncated, info

    def _state(self) -> Array:
        return np.frombuffer(self._ale.cloneState().serialize() if self._ale else b"", np.uint8)
