"""The observations, rewards and endings of Gymnasium's v5 MuJoCo tasks, for a whole batch.

Every weight and range is read from a real Gymnasium environment, so its arguments apply here too.
The tests hold each task to that environment, step for step.
"""

import numpy as np

from rlrun.envs.mujoco.vector import BatchedEnvs, Info, Outcome, side_by_side
from rlrun.types import Array


def _inside(values: Array, bounds: tuple[float, float]) -> Array:
    return (bounds[0] < values) & (values < bounds[1])


class Swimmer(BatchedEnvs):
    def observe(self) -> Array:
        return side_by_side(self.pose(2), self.qvel)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        return reward, self.never, info | self.sideways(velocity)


class HalfCheetah(BatchedEnvs):
    normal_velocity_noise = True


class HalfCheetahFamily(HalfCheetah):
    outputs = ("xpos",)

    def observe(self) -> Array:
        torso = self.derived["xpos"][:, self.env.model.body("torso").id]
        return side_by_side(self.pose(1), self.qvel, torso)

    def progress(self, speed: Array) -> tuple[Array, Info]:
        """What is rewarded in place of the speed [B], and what else to report."""
        raise NotImplementedError

    def outcome(self, action: Array, velocity: Array) -> Outcome:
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


class Walker2d(BatchedEnvs):
    def observe(self) -> Array:
        return side_by_side(self.pose(1), self.qvel.clip(-10, 10))

    def healthy(self) -> Array:
        upright = _inside(self.qpos[:, 2], self.env._healthy_angle_range)
        return upright & _inside(self.qpos[:, 1], self.env._healthy_z_range)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        info["z_distance_from_origin"] = self.qpos[:, 1] - self.env.init_qpos[1]
        return self.surviving(self.healthy(), reward, info)


class Hopper(Walker2d):
    def healthy(self) -> Array:
        state = side_by_side(self.qpos[:, 2:], self.qvel)
        return super().healthy() & _inside(state, self.env._healthy_state_range).all(axis=1)


class Ant(BatchedEnvs):
    normal_velocity_noise = True
    needs_contact_forces = True
    outputs = ("xpos",)

    def locate(self) -> Array:
        return self.derived["xpos"][:, self.env.model.body(self.env._main_body).id, :2]

    def observe(self) -> Array:
        parts = [self.pose(2), self.qvel]
        if self.env._include_cfrc_ext_in_observation:
            parts.append(self.contact_forces[:, 1:].clip(*self.env._contact_force_range))
        return side_by_side(*parts)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(action, velocity)
        forces = self.contact_forces.clip(*self.env._contact_force_range)
        contact = -self.env._contact_cost_weight * np.square(forces).sum(axis=(1, 2))
        (low, high), height = self.env._healthy_z_range, self.qpos[:, 2]
        finite = np.isfinite(side_by_side(self.qpos, self.qvel)).all(axis=1)
        info |= self.sideways(velocity) | {"reward_contact": contact}
        return self.surviving(finite & (low <= height) & (height <= high), reward + contact, info)


class Humanoid(BatchedEnvs):
    needs_contact_forces = True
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

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        reward, info = self.running(self.ctrl, velocity)
        cost = self.env._contact_cost_weight * np.square(self.contact_forces).sum(axis=(1, 2))
        contact = -cost.clip(*self.env._contact_cost_range)
        info |= self.sideways(velocity) | {"reward_contact": contact}
        healthy = _inside(self.qpos[:, 2], self.env._healthy_z_range)
        return self.surviving(healthy, reward + contact, info)


class InvertedPendulum(BatchedEnvs):
    def observe(self) -> Array:
        return side_by_side(self.qpos, self.qvel)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        upright = np.isfinite(self.observe()).all(axis=1) & (np.abs(self.qpos[:, 1]) <= 0.2)
        reward = upright.astype(np.float64)
        return reward, ~upright, {"reward_survive": reward}


class InvertedDoublePendulum(BatchedEnvs):
    normal_velocity_noise = True
    outputs = ("site_xpos", "qfrc_constraint")

    def observe(self) -> Array:
        angles = self.qpos[:, 1:]
        rates = side_by_side(self.qvel, self.derived["qfrc_constraint"][:, :1]).clip(-10, 10)
        return side_by_side(self.qpos[:, :1], np.sin(angles), np.cos(angles), rates)

    def outcome(self, action: Array, velocity: Array) -> Outcome:
        x, _, height = self.derived["site_xpos"][:, 0].T
        fallen = height <= 1
        info = {
            "reward_survive": self.env._healthy_reward * ~fallen,
            "distance_penalty": -(0.01 * x**2 + (height - 2) ** 2),
            "velocity_penalty": -(1e-3 * self.qvel[:, 1] ** 2 + 5e-3 * self.qvel[:, 2] ** 2),
        }
        return np.sum(list(info.values()), axis=0), fallen, info


TASKS: dict[str, type[BatchedEnvs]] = {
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
