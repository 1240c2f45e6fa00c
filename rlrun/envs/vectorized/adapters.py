"""A vector environment as the rest of rlrun takes one: as rows, or as a single environment."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.arrays import action_rows, fill_rows
from rlrun.envs.spaces.nested import assemble, subspaces, value_at
from rlrun.envs.spaces.observations import to_numpy
from rlrun.envs.vector import Simulator, StepResult
from rlrun.envs.vectorized.reading import MASK, Seen
from rlrun.envs.vectorized.resumable import ResumableCopies
from rlrun.types import Array, State


class VectorRows(Simulator):
    """The first `size` copies, for the collector."""

    on_one_core = False

    def __init__(self, resumable: ResumableCopies, spaces: Spaces, size: int) -> None:
        self.resumable, self._copies = resumable, resumable.copies
        self.spaces, self.size = spaces, size

    @property
    def steps(self) -> int:
        return self._copies.steps

    def restart(self, seed: int) -> None:
        self.resumable.restart(seed)

    def beginnings(self) -> tuple[Array, Array]:
        return self._copies.fresh[: self.size], self._copies.resetting[: self.size]

    def observe(self, which: Array) -> Array:
        return self._rows(self._copies.now, which, len(which))

    def step(self, action: Array, active: Array | None) -> StepResult:
        seen, reward, terminated, truncated, info = self._copies.step(action, active)
        own = slice(self.size)
        rows, info = self._rows(seen, own, self.size), {key: x[own] for key, x in info.items()}
        return StepResult(rows, reward[own], terminated[own], truncated[own], info)

    def _rows(self, seen: Seen, which: Array | slice, count: int) -> Array:
        codec = self.spaces.observation
        fill_rows(codec, {path: x[which] for path, x in seen.items()}, rows := codec.empty(count))
        if codec.masked:
            codec.floats(rows)[:, codec.mask] = seen[MASK][which] if MASK in seen else 1
        return rows

    def stepping(self) -> AbstractContextManager[object]:
        return getattr(self._copies.env.unwrapped, "keeping_threads_ready", nullcontext)()

    def set_progress(self, fraction: float) -> None:
        self.resumable.set_progress(fraction)

    def state_dict(self) -> State:
        return self.resumable.state_dict()

    def restore(self, state: State, *, in_episode: bool = True) -> None:
        self.resumable.restore(state, in_episode=in_episode)

    def close(self) -> None:
        self.resumable.close()


class FirstCopy(gym.Env[Any, Any]):
    """For a camera, a scripted expert or `make_env`. Its `reset` starts every copy again."""

    def __init__(self, resumable: ResumableCopies) -> None:
        self._resumable, self._copies = resumable, resumable.copies
        self.vector_env = env = resumable.copies.env
        self.observation_space, self.action_space = self._copies.space, env.single_action_space
        self.metadata, self.render_mode = dict(env.metadata), env.render_mode

    @property
    def mujoco_renderer(self) -> Any:
        return self.vector_env.unwrapped.mujoco_renderer  # type: ignore[attr-defined]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self._resumable.restart(seed)
        return self._own(self._copies.now)

    def step(self, action: Any) -> Any:
        leaves = subspaces(self.action_space, "action")
        members = {path: np.array([value_at(action, path)]) for path, _ in leaves}
        outcome = self._copies.step(action_rows(self._copies.actions, members))
        observation, info = self._own(outcome.observation)
        info |= {key: x[0] for key, x in outcome.info.items() if not np.isnan(x[0])}
        ends = bool(outcome.terminated[0]), bool(outcome.truncated[0])
        return observation, float(outcome.reward[0]), *ends, info

    def _own(self, seen: Seen) -> tuple[Any, dict[str, Any]]:
        leaves = subspaces(self.observation_space, "observation")
        observation = assemble(self.observation_space, (seen[path][0] for path, _ in leaves))
        return observation, {"action_mask": seen[MASK][0]} if MASK in seen else {}

    def render(self) -> Any:
        """A vector environment draws each copy, or else one picture."""
        frames = to_numpy(self.vector_env.render())
        several = isinstance(frames, list | tuple) or np.ndim(frames) == 4
        return to_numpy(frames[0]) if several else frames

    def close(self) -> None:
        self._resumable.close()
