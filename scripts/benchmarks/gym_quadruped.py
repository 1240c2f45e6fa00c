"""The robot of docs/robots.md, written as a Gymnasium `MujocoEnv`."""

from pathlib import Path

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.mujoco import MujocoEnv

XML = Path(__file__).parents[2] / "docs/robot/quadruped.xml"


class GymQuadruped(MujocoEnv):
    def __init__(self, top_speed=1.0):
        boxes = (gym.spaces.Box(-np.inf, np.inf, (size,), np.float64) for size in (23, 6))
        space = gym.spaces.Dict(dict(zip(("sensors", "hidden"), boxes, strict=True)))
        super().__init__(str(XML), 4, space)
        self.top_speed = self.speed_limit = top_speed
        self.torso, self.floor = self.model.body("torso").id, self.model.geom("floor").id
        self.velocity, self.gyro = (self.data.sensor(name).data for name in ("velocity", "gyro"))

    def set_progress(self, fraction):
        self.speed_limit = self.top_speed * min(1.0, 0.5 + fraction)

    def reset_model(self):
        rng, model = self.np_random, self.model
        qpos = self.init_qpos + np.r_[np.zeros(7), rng.uniform(-0.1, 0.1, 8)]
        self.command = rng.uniform(0.3, 1.0) * self.speed_limit
        model.body_mass[self.torso] = rng.uniform(2.0, 5.0)
        model.geom_friction[self.floor, 0] = rng.uniform(0.4, 1.2)
        mujoco.mj_setConst(model, self.data)
        self.set_state(qpos, self.init_qvel)
        return self.observe()

    def observe(self):
        data, model = self.data, self.model
        up, joints = data.xmat[self.torso, 6:], (data.qpos[7:], data.qvel[6:])
        body = data.qpos[2], model.body_mass[self.torso], model.geom_friction[self.floor, 0]
        return {
            "sensors": np.concatenate([[self.command], up, self.gyro, *joints]),
            "hidden": np.concatenate([self.velocity, body]),
        }

    def step(self, action):
        self.do_simulation(action, self.frame_skip)
        mujoco.mj_step1(self.model, self.data)  # so that its sensors are as fresh
        parts = {
            "speed": np.exp(-4 * (self.velocity[0] - self.command) ** 2),
            "wobble": -0.02 * self.gyro @ self.gyro,
            "effort": -0.02 * action @ action,
        }
        fallen = self.data.qpos[2] < 0.12 or self.data.xmat[self.torso, 8] < 0.5
        return self.observe(), sum(parts.values()), fallen, False, {"reward": parts}
