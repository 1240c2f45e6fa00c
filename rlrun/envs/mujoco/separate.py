"""A built-in task's copies as separate environments, each with its own seeds and snapshot.

So they play the episodes that Gymnasium would, and any worker can take over any of them.
"""

import numpy as np

from rlrun.envs.mujoco.tasks import GymnasiumTask
from rlrun.envs.spaces import Spaces
from rlrun.envs.tasks.family import Tasked
from rlrun.envs.vector import StepResult, VecEnv
from rlrun.errors import NotRestored
from rlrun.types import Array, State, Task


class SeparateCopies(VecEnv):
    on_one_core = False

    def __init__(self, task: GymnasiumTask, spaces: Spaces, family: Tasked | None) -> None:
        self.task, self.spaces, self.size, self._family = task, spaces, task.num_envs, family
        self.stepping = task.keeping_threads_ready  # type: ignore[method-assign]

    def draw_task(self, seed: int, turn: int) -> Task:
        return self._family.task_of(seed, turn) if self._family else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        if self._family:
            self.task.target[index] = self._family.task_of(seed) if task is None else task
        self.task.begin(np.array([index]), np.random.default_rng(seed))
        return self._rows()[index]

    def step(self, action: Array, active: Array | None) -> StepResult:
        outcome = self.task.advance(self.spaces.action.decode_flat(action), active)
        return StepResult(self._rows(), *outcome)

    def _rows(self) -> Array:
        observation = self.task.observe()
        if observation.shape[1] == self.spaces.observation.size:
            return observation.astype(np.float32)
        rows = self.spaces.observation.empty(self.size)
        rows[:, : observation.shape[1]] = observation
        return rows

    def snapshot(self, index: int) -> State:
        return {
            "steps": int(self.task.steps[index]),
            "physics": self.task.sim.state[index].copy(),
            "position": self.task.position[index].copy(),
            "task": float(self.task.target[index]),
        }

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> None:
        task = self.task
        if not in_episode:
            raise NotRestored("env.replay_on_resume is false")
        if np.shape(snapshot.get("physics", ())) != task.sim.state[index].shape:
            raise NotRestored("its state was saved under another version of MuJoCo")
        task.steps[index] = snapshot["steps"]
        task.sim.state[index] = snapshot["physics"]
        task.position[index] = snapshot["position"]
        task.target[index] = snapshot.get("task", 0.0)

    def close(self) -> None:
        del self.task, self.stepping  # which ends its threads
