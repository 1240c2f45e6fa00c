"""The observations, rewards and endings of Gymnasium's v5 MuJoCo tasks, for a whole batch.

Every weight and range is read from a real Gymnasium environment, so its arguments apply here too.
The tests hold each task to that environment, step for step.
"""

from typing import Any, ClassVar

import mujoco
import numpy as np

from rlrun.envs.mujoco.task import Info, MujocoTask, Outcome
from rlrun.types import Array


def side_by_side(*parts: Array) -> Array:
    return np.concatenate([x if x.ndim == 2 else x.reshape(len(x), -1) for x in parts], axis=1)


def _inside(values: Array, bounds: tuple[float, float]) -> Array:
    return (bounds[0] < values) & (values < bounds[1])


class GymnasiumTask(MujocoTask):
    """Copies of `env`, which supplies the model and the settings and is never stepped.

    A task overrides `observe` and `judge`, which here are those of a runner that cannot fall.
    """

    stage = int(mujoco.mjtStage.mjSTAGE_NONE)  # Gymnasium reads derived fields a substep late
    normal_velocity_noise: ClassVar[bool] = False  # at a reset; uniform otherwise
    outputs: ClassVar[tuple[str, ...]] = ()  # the derived MuJoCo fields that it reads

    def __init__(self, env: Any, num_envs: int, threads: int | None) -> None:
        self.env = env.unwrapped
        super().__init__(
            self.env.model,
            num_envs,
            frame_skip=self.env.frame_skip,
            max_episode_steps=env.spec and env.spec.max_episode_steps,
            threads=threads,
        )
        self.qpos, self.qvel, self.ctrl = self.sim.qpos, self.sim.qvel, self.sim.ctrl
        self.derived = {name: self.sim.bind(name) for name in self.outputs}
        self.contact_forces = np.zeros((num_envs, self.model.nbody, 6))  # if it is `persistent`
        self.position = self.locate().copy()
        self._dt = self.dt
        self.never = np.zeros(num_envs, bool)
        self.target = np.zeros(num_envs)  # in a task family, each copy's task

    def reset_model(self, ids: Array, rng: np.random.Generator) -> None:
        env, noise, count = self.env, self.env._reset_noise_scale, len(ids)
        self.qpos[ids] = env.init_qpos + rng.uniform(-noise, noise, (count, env.model.nq))
        if self.normal_velocity_noise:
            self.qvel[ids] = env.init_qvel + noise * rng.standard_normal((count, env.model.nv))
        else:
            self.qvel[ids] = env.init_qvel + rng.uniform(-noise, noise, (count, env.model.nv))

    def begin(self, ids: Array, rng: np.random.Generator) -> None:
        super().begin(ids, rng)
        self.contact_forces[ids] = 0
        self.position[ids] = self.locate()[ids]

    def act(self, action: Array) -> None:
        self.ctrl[:] = action

    def outcome(self, action: Array) -> Outcome:
        for i in range(self.num_envs) if self.persistent else ():  # the batch has no call for it
            mujoco.mj_rnePostConstraint(self.model, self.sim.get_data(i, self.env.data))
            self.contact_forces[i] = self.env.data.cfrc_ext
        before, self.position = self.position, self.locate().copy()
        return self.judge(action, (self.position - before) / self._dt)

    def locate(self) -> Array:
        """[B, 2]: the point whose velocity is rewarded. Planar tasks use only its x."""
        return self.qpos[:, :2]

    def observe(self) -> Array:
        return side_by_side(self.pose(1), self.qvel)

    def judge(self, action: Array, velocity: Array) -> Outcome:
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


class Swimmer(GymnasiumTask):
    def observe(self) -> Array:
        return side_by_side(self.pose(2), self.qvel)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        return reward, self.never, info | self.sideways(velocity)


class HalfCheetah(GymnasiumTask):
    normal_velocity_noise = True


class HalfCheetahFamily(HalfCheetah):
    outputs = ("xpos",)

    def observe(self) -> Array:
        torso = self.derived["xpos"][:, self.env.model.body("torso").id]
        return side_by_side(self.pose(1), self.qvel, torso)

    def progress(self, speed: Array) -> tuple[Array, Info]:
        """What is rewarded in place of the speed [B], and what else to report."""
        raise NotImplementedError

    def judge(self, action: Array, velocity: Array) -> Outcome:
        progress, more = self.progress(velocity[:, 0])
        reward, info = self.running(action, progress[:, None])
        return reward, self.never, info | more | {"x_velocity": velocity[:, 0]}


class HalfCheetahDir(HalfCheetahFamily):
    def progress(self, speed: Array) -> tuple[Array, Info]:
        backward = (self.target < 0).astype(np.float64)
        names = {"task/forward": 1 - backward, "task/backward": backward}
        return self.target * speed, names | {"task": backward}


class HalfCheetahVel(HalfCheetahFamily):
    def progress(self, speed: Array) -> tuple[Array, Info]:
        return -np.abs(speed - self.target), {}


class Walker2d(GymnasiumTask):
    def observe(self) -> Array:
        return side_by_side(self.pose(1), self.qvel.clip(-10, 10))

    def healthy(self) -> Array:
        upright = _inside(self.qpos[:, 2], self.env._healthy_angle_range)
        return upright & _inside(self.qpos[:, 1], self.env._healthy_z_range)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        info["z_distance_from_origin"] = self.qpos[:, 1] - self.env.init_qpos[1]
        return self.surviving(self.healthy(), reward, info)


class Hopper(Walker2d):
    def healthy(self) -> Array:
        state = side_by_side(self.qpos[:, 2:], self.qvel)
        return super().healthy() & _inside(state, self.env._healthy_state_range).all(axis=1)


class Ant(GymnasiumTask):
    normal_velocity_noise = True
    persistent = True  # for its contact forces
    outputs = ("xpos",)

    def locate(self) -> Array:
        return self.derived["xpos"][:, self.env.model.body(self.env._main_body).id, :2]

    def observe(self) -> Array:
        parts = [self.pose(2), self.qvel]
        if self.env._include_cfrc_ext_in_observation:
            parts.append(self.contact_forces[:, 1:].clip(*self.env._contact_force_range))
        return side_by_side(*parts)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        forces = self.contact_forces.clip(*self.env._contact_force_range)
        contact = -self.env._contact_cost_weight * np.square(forces).sum(axis=(1, 2))
        (low, high), height = self.env._healthy_z_range, self.qpos[:, 2]
        finite = np.isfinite(side_by_side(self.qpos, self.qvel)).all(axis=1)
        info |= self.sideways(velocity) | {"reward_contact": contact}
        return self.surviving(finite & (low <= height) & (height <= high), reward + contact, info)


class Humanoid(GymnasiumTask):
    persistent = True  # for its contact forces
    outputs = ("xipos", "cinert", "cvel", "qfrc_actuator")

    def locate(self) -> Array:
        mass = self.env.model.body_mass
        return (np.einsum("b,nbj->nj", mass, self.derived["xipos"]) / mass.sum())[:, :2]

    def observe(self) -> Array:
        optional = {
            "cinert": self.derived["cinert"][:, 1:],
            "cvel": self.derived["cvel"][:, 1:],
            "qfrc_actuator": self.derived["qfrc_actuator"][:, 6:],
            "cfrc_ext": self.contact_forces[:, 1:],
        }
        shown = [part for name, part in optional.items() if self.env.observation_structure[name]]
        return side_by_side(self.pose(2), self.qvel, *shown)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(self.ctrl, velocity)
        cost = self.env._contact_cost_weight * np.square(self.contact_forces).sum(axis=(1, 2))
        contact = -cost.clip(*self.env._contact_cost_range)
        info |= self.sideways(velocity) | {"reward_contact": contact}
        healthy = _inside(self.qpos[:, 2], self.env._healthy_z_range)
        return self.surviving(healthy, reward + contact, info)


class InvertedPendulum(GymnasiumTask):
    def observe(self) -> Array:
        return side_by_side(self.qpos, self.qvel)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        upright = np.isfinite(self.observe()).all(axis=1) & (np.abs(self.qpos[:, 1]) <= 0.2)
        reward = upright.astype(np.float64)
        return reward, ~upright, {"reward_survive": reward}


class InvertedDoublePendulum(GymnasiumTask):
    normal_velocity_noise = True
    outputs = ("site_xpos", "qfrc_constraint")

    def observe(self) -> Array:
        angles = self.qpos[:, 1:]
        rates = side_by_side(self.qvel, self.derived["qfrc_constraint"][:, :1]).clip(-10, 10)
        return side_by_side(self.qpos[:, :1], np.sin(angles), np.cos(angles), rates)

    def judge(self, action: Array, velocity: Array) -> Outcome:
        x, _, height = self.derived["site_xpos"][:, 0].T
        fallen = height <= 1
        info = {
            "reward_survive": self.env._healthy_reward * ~fallen,
            "distance_penalty": -(0.01 * x**2 + (height - 2) ** 2),
            "velocity_penalty": -(1e-3 * self.qvel[:, 1] ** 2 + 5e-3 * self.qvel[:, 2] ** 2),
        }
        return np.sum(list(info.values()), axis=0), fallen, info


TASKS: dict[str, type[GymnasiumTask]] = {
    "Swimmer-v5": Swimmer,
    "HalfCheetah-v5": HalfCheetah,
    "Walker2d-v5": Walker2d,
    "Hopper-v5": Hopper,
    "Ant-v5": Ant,
    "Humanoid-v5": Humanoid,
    "InvertedPendulum-v5": InvertedPendulum,
    "InvertedDoublePendulum-v5": InvertedDoublePendulum,
    "rlrun/HalfCheetahDir-v0": HalfCheetahDir,
    "rlrun/HalfCheetahVel-v0": HalfCheetahVel,
}
