"""The fast path: many simulations of one MuJoCo task in a single call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.mujoco.tasks import Simulations
from rlrun.envs.mujoco.tuning import profiler_off, spinning_cores
from rlrun.envs.spaces import Spaces
from rlrun.envs.tasks.family import tasked_of
from rlrun.envs.vector import StepResult
from rlrun.errors import NotRestored
from rlrun.system import usable_cores
from rlrun.types import Array, State, Task


class BatchedEnvs:
    """`size` copies of `env`, which supplies the model and the settings and is never stepped."""

    on_one_core = False

    def __init__(
        self,
        env: gym.Env[Any, Any],
        kind: type[Simulations],
        size: int,
        spaces: Spaces,
        threads: int | None,
    ) -> None:
        self.spaces, self.size = spaces, size
        self._threads = min(size, threads or len(usable_cores()))
        self._simulations = kind(env.unwrapped, size, self._threads)
        self._family = tasked_of(env)
        self._horizon = (env.spec and env.spec.max_episode_steps) or np.inf
        self._steps = np.zeros(size, np.int64)

    def draw_task(self, seed: int, turn: int) -> Task:
        return self._family.task_of(seed, turn) if self._family else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        if self._family:
            self._simulations.target[index] = self._family.task_of(seed) if task is None else task
        self._steps[index] = 0
        self._simulations.reset(index, np.random.default_rng(seed))
        return self._rows()[index]

    def step(self, action: Array, active: Array | None) -> StepResult:
        controls = self.spaces.action.decode_flat(action)
        reward, terminated, info = self._simulations.step(controls, active)
        self._steps += 1 if active is None else active
        return StepResult(self._rows(), reward, terminated, self._steps >= self._horizon, info)

    def _rows(self) -> Array:
        observation = self._simulations.observe()
        if observation.shape[1] == self.spaces.observation.size:
            return observation.astype(np.float32)
        rows = self.spaces.observation.empty(self.size)
        rows[:, : observation.shape[1]] = observation
        return rows

    @contextmanager
    def stepping(self) -> Iterator[None]:
        with spinning_cores(self._threads), profiler_off():
            yield

    def snapshot(self, index: int) -> State:
        return {
            "steps": int(self._steps[index]),
            "physics": self._simulations.sim.state[index].copy(),
            "position": self._simulations.position[index].copy(),
            "task": float(self._simulations.target[index]),
        }

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> None:
        if not in_episode:
            raise NotRestored("env.replay_on_resume is false")
        if np.shape(snapshot.get("physics", ())) != self._simulations.sim.state[index].shape:
            raise NotRestored("its state was saved under another version of MuJoCo")
        self._steps[index] = snapshot["steps"]
        self._simulations.sim.state[index] = snapshot["physics"]
        self._simulations.position[index] = snapshot["position"]
        self._simulations.target[index] = snapshot.get("task", 0.0)

    def close(self) -> None:
        del self._simulations  # which ends its threads
