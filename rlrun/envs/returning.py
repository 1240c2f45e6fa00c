"""Going back to where an environment has been."""

from typing import Any, NamedTuple, SupportsFloat

import gymnasium as gym
import numpy as np

from rlrun.envs.actions import ActionCodec
from rlrun.envs.cells import Cells
from rlrun.envs.wrappers import Env, as_number, seeded_reset, set_clock
from rlrun.errors import RunError
from rlrun.types import Array, Parcel, Task

SIGHTING = "sighting"  # the key in `info`


class Place(NamedTuple):
    """The end of a trajectory from the one start. As a plain tuple, it is `Returning`'s task."""

    cell: int
    score: float
    actions: Array  # [N, A]
    emulator: Array  # its state in bytes, or nothing


class SeededStart(gym.Wrapper[Any, Any, Any, Any]):
    """Every episode begins alike."""

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env)
        self._seed = seed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        return seeded_reset(self.env, self._seed)


class Returning(gym.Wrapper[Any, Any, Any, Any]):
    """A family whose task is a `Place`, where its episodes begin.

    It gets there by playing the actions again or, if `emulated`, by loading Atari's state. A step
    that enters a cell for the first time in the episode, or with a higher score, has the cell and
    that state as `info[SIGHTING]`. With `one_life`, a fall in `info["lives"]` cuts the episode.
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
        self.start = self._place = Place(self._cell_of(*self._first), 0.0, nothing, self._state())

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        return self.start

    def set_task(self, task: Task) -> None:
        self._place = Place(*task)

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
                info = info | {SIGHTING: Parcel((cell, self._state()))}
        return observation, reward, terminated, truncated, info

    def _state(self) -> Array:
        return np.frombuffer(self._ale.cloneState().serialize() if self._ale else b"", np.uint8)
