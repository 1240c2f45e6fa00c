import numpy as np

import rlrun


class Quadruped(rlrun.MujocoTask):
    """Walk at a commanded speed, with an unknown load, on a floor of unknown grip."""

    def __init__(self, num_envs, top_speed=1.0):
        super().__init__("quadruped.xml", num_envs, frame_skip=4, max_episode_steps=250)
        self.top_speed = self.speed_limit = top_speed
        self.command = np.zeros(num_envs)
        self.torso, self.floor = self.model.body("torso").id, self.model.geom("floor").id
        self.mass = self.sim.expand("body_mass")[:, self.torso]
        self.friction = self.sim.expand("geom_friction")[:, self.floor, 0]

    def set_progress(self, fraction):
        self.speed_limit = self.top_speed * min(1.0, 0.5 + fraction)

    def reset_model(self, ids, rng):
        self.sim.qpos[ids, 7:] += rng.uniform(-0.1, 0.1, (len(ids), 8))
        self.command[ids] = rng.uniform(0.3, 1.0, len(ids)) * self.speed_limit
        self.mass[ids] = rng.uniform(2.0, 5.0, len(ids))
        self.friction[ids] = rng.uniform(0.4, 1.2, len(ids))

    def observe(self):
        sim = self.sim
        up, gyro = sim.xmat[:, self.torso, 6:], sim.sensor("gyro").data
        velocity, height = sim.sensor("velocity").data, sim.qpos[:, 2]
        return {
            "sensors": np.column_stack([self.command, up, gyro, sim.qpos[:, 7:], sim.qvel[:, 6:]]),
            "hidden": np.column_stack([velocity, height, self.mass, self.friction]),
        }

    def reward(self, action):
        speed, gyro = self.sim.sensor("velocity").data[:, 0], self.sim.sensor("gyro").data
        return {
            "speed": np.exp(-4 * (speed - self.command) ** 2),
            "wobble": -0.02 * np.square(gyro).sum(axis=1),
            "effort": -0.02 * np.square(action).sum(axis=1),
        }

    def terminated(self):
        return (self.sim.qpos[:, 2] < 0.12) | (self.sim.xmat[:, self.torso, 8] < 0.5)
