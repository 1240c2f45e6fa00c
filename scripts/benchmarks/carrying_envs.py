"""Environments of a user's own that keep state, for the benchmarks and for scripts/test-kills."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np


@dataclass
class Schedule:
    episodes: int = 0


class Harder(gym.Wrapper):
    """A registered task whose reward is raised by its level, which rises every ten episodes."""

    def __init__(self, task: str = "Pendulum-v1", megabytes: int = 0) -> None:
        super().__init__(gym.make(task))
        self.schedule = Schedule()
        self.table = np.arange(megabytes * 10**6 // 8, dtype=float)

    def reset(self, **arguments):
        self.schedule.episodes += 1
        self.rest = self.table[self.schedule.episodes :]
        return super().reset(**arguments)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, reward + self.schedule.episodes // 10, *rest


def normalised(task: str = "Pendulum-v1") -> gym.Env:
    return gym.wrappers.NormalizeObservation(Harder(task))
