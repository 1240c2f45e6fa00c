"""Cells: coarse descriptions of where an environment is, so that like states count as one."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from rlrun.envs.actions import ActionCodec
from rlrun.envs.leaves import at
from rlrun.envs.locate import observing
from rlrun.envs.observations import ObservationCodec
from rlrun.envs.wrappers import Env
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.types import Array, Settings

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
            return observing(self.cell_function, "algo.cell_function", env)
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
            white = at(codec.space, image.path).high.max()
            screens.append(np.floor(small * self.cell_shades / (white if white < np.inf else 1)))
        return screens
