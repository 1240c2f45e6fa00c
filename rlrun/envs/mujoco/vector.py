"""The fast path: many simulations of one MuJoCo task in a single call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import mujoco
import numpy as np

from rlrun.envs.mujoco.tuning import profiler_off, spinning_cores
from rlrun.envs.spaces import Spaces
from rlrun.envs.tasks.family import tasked_of
from rlrun.envs.vector import StepResult
from rlrun.errors import NotRestored
from rlrun.system import busy_cores
from rlrun.types import Array, State, Task

Info = dict[str, Array]
Outcome = tuple[Array, Array, Info]  # reward, terminated, info; each [B]


class BatchedEnvs:
    """`size` copies of `env`, which supplies the model and the settings and is never stepped.

    A task overrides `observe` and `outcome`, which here are those of a runner that cannot fall.
    """

    on_one_core = False
    normal_velocity_noise: ClassVar[bool] = False  # at a reset; uniform otherwise
    needs_contact_forces: ClassVar[bool] = False
    outputs: ClassVar[tuple[str, ...]] = ()  # the derived MuJoCo fields that it reads

    def __init__(self, env: Any, size: int, spaces: Spaces, threads: int | None) -> None:
        from mujoco.batch import Batch  # an older MuJoCo has none

        self.spaces, self.size = spaces, size
        self._family = tasked_of(env)
        self._horizon = (env.spec and env.spec.max_episode_steps) or np.inf
        self._steps = np.zeros(size, np.int64)
        self._threads = min(size, threads or busy_cores())
        self.env, self.dt = env.unwrapped, env.unwrapped.dt
        self.sim = Batch(self.env.model, size, self._threads, persistent=self.needs_contact_forces)
        self.qpos, self.qvel, self.ctrl = self.sim.qpos, self.sim.qvel, self.sim.ctrl
        self.derived = {name: self.sim.bind(name) for name in self.outputs}
        self.contact_forces = np.zeros((size, self.env.model.nbody, 6))
        self.position = self.locate().copy()
        self.never = np.zeros(size, bool)
        self.target = np.zeros(size)  # in a task family, each simulation's task

    def locate(self) -> Array:
        """[B, 2]: the point whose velocity is rewarded. Planar tasks use only its x."""
        return self.qpos[:, :2]

    def observe(self) -> Array:
        return side_by_side(self.pose(1), self.qvel)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        return reward, self.never, info

    def pose(self, hidden: int) -> Array:
        """Joint positions, without the first `hidden` if those are kept from the policy."""
        return self.qpos[:, hidden * self.env._exclude_current_positions_from_observation :]

    def running(self, action: Array, velocity: Array) -> tuple[Array, Info]:
        """The reward for moving along x, less the cost of the action."""
        forward = self.env._forward_reward_weight * velocity[:, 0]
        control = -self.env._ctrl_cost_weight * np.add.reduce(action * action, 1)
        return forward + control, {
            "x_position": self.qpos[:, 0],
            "x_velocity": velocity[:, 0],
            "reward_forward": forward,
            "reward_ctrl": control,
        }

    def surviving(self, healthy: Array, reward: Array, info: Info) -> Outcome:
        bonus = healthy * self.env._healthy_reward
        terminated = ~healthy if self.env._terminate_when_unhealthy else self.never
        return reward + bonus, terminated, info | {"reward_survive": bonus}

    def sideways(self, velocity: Array) -> Info:
        return {
            "y_position": self.qpos[:, 1],
            "y_velocity": velocity[:, 1],
            "distance_from_origin": np.hypot(self.qpos[:, 0], self.qpos[:, 1]),
        }

    def draw_task(self, seed: int, turn: int) -> Task:
        return self._family.task_of(seed, turn) if self._family else None

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        if self._family:
            self.target[index] = self._family.task_of(seed) if task is None else task
        self._steps[index] = 0
        rng = np.random.default_rng(seed)
        env, noise = self.env, self.env._reset_noise_scale
        self.sim.reset([index], stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self.qpos[index] = env.init_qpos + rng.uniform(-noise, noise, env.model.nq)
        if self.normal_velocity_noise:
            self.qvel[index] = env.init_qvel + noise * rng.standard_normal(env.model.nv)
        else:
            self.qvel[index] = env.init_qvel + rng.uniform(-noise, noise, env.model.nv)
        self.sim.forward([index])
        self.contact_forces[index] = 0
        self.position[index] = self.locate()[index]
        return self._rows()[index]

    def step(self, action: Array, active: Array | None) -> StepResult:
        self.ctrl[:] = action = self.spaces.action.decode_flat(action)
        self.sim.step(active, self.env.frame_skip)
        if self.needs_contact_forces:  # the batch has no call that computes them
            for i in range(len(action)) if active is None else np.flatnonzero(active).tolist():
                mujoco.mj_rnePostConstraint(self.env.model, self.sim.get_data(i, self.env.data))
                self.contact_forces[i] = self.env.data.cfrc_ext
        before, self.position = self.position, self.locate().copy()
        reward, terminated, info = self.outcome(action, (self.position - before) / self.dt)
        self._steps += 1 if active is None else active
        return StepResult(self._rows(), reward, terminated, self._steps >= self._horizon, info)

    def _rows(self) -> Array:
        observation = self.observe()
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
            "physics": self.sim.state[index].copy(),
            "position": self.position[index].copy(),
            "task": float(self.target[index]),
        }

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> None:
        if not in_episode:
            raise NotRestored("env.replay_on_resume is false")
        if np.shape(snapshot.get("physics", ())) != self.sim.state[index].shape:
            raise NotRestored("its state was saved under another version of MuJoCo")
        self._steps[index] = snapshot["steps"]
        self.sim.state[index] = snapshot["physics"]
        self.position[index] = snapshot["position"]
        self.target[index] = snapshot.get("task", 0.0)

    def close(self) -> None:
        del self.sim, self.qpos, self.qvel, self.ctrl, self.derived  # which ends its threads


def side_by_side(*parts: Array) -> Array:
    return np.concatenate([x if x.ndim == 2 else x.reshape(len(x), -1) for x in parts], axis=1)
