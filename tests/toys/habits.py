"""One walk, written in the many ways that people write environments."""

from types import MappingProxyType

import gymnasium as gym
import numpy as np

from tests.toys.walks import Walk


class Tidy(Walk):
    """It pays 1 on the right of the origin, and ends after seven steps."""

    observation_space = gym.spaces.Box(-100, 100, (2,), np.float32)

    def __init__(self):
        super().__init__(lengths=[7])

    def observe(self):
        return np.float32(super().observe())

    def reward(self):
        return float(self.x > 0)

    def info(self):
        return {"x": self.x}


class ReusesItsArray(Tidy):
    def __init__(self):
        super().__init__()
        self.buffer = np.zeros(2, np.float32)

    def observe(self):
        self.buffer[:] = super().observe()
        return self.buffer


class ReusesItsRewardAndInfo(Tidy):
    def __init__(self):
        super().__init__()
        self.paid, self.told = np.zeros(()), {"x": np.zeros(1)}

    def step(self, action):
        observation, self.paid[()], terminated, truncated, info = super().step(action)
        self.told["x"][0] = info["x"]
        return observation, self.paid, terminated, truncated, self.told


class SpoilsItsAction(Tidy):
    def step(self, action):
        result = super().step(action)
        action *= 100
        return result


class GivesLists(Tidy):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return [observation.tolist(), [reward], *rest]


class GivesIntegers(Tidy):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, int(reward), int(terminated), 0, info


class GivesNumpy(Tidy):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        observation = observation.astype(np.float64)
        observation.flags.writeable = False
        return observation, np.uint8(reward), np.array([terminated]), np.False_, info


class GivesTensors(Tidy):
    def step(self, action):
        import torch

        observation, reward, terminated, _, info = super().step(action)
        return torch.tensor(observation), torch.tensor(reward), torch.tensor(terminated), 0, info


class OddInfo(Tidy):
    def step(self, action):
        *result, info = super().step(action)
        info |= {"text": "hi", "none": None, "nested": {"a": 1}, 3: 4.0, "self": self}
        info |= {"array": np.ones(3), "word": np.array(["a"]), "nan": np.nan, "huge": 10**400}
        return *result, MappingProxyType(info)


class ForgetsSuper(Tidy):
    def reset(self, seed=None, options=None):
        return self.begin(), {}


class Endless(Tidy):
    def step(self, action):
        observation, reward, *_, info = super().step(action)
        return observation, reward, False, False, info


class Camera(Tidy):
    observation_space = gym.spaces.Box(0, 255, (12, 16, 3), np.uint8)

    def observe(self):
        return self.np_random.integers(256, size=(12, 16, 3), dtype=np.uint8)


class Talks(Tidy):
    observation_space = gym.spaces.Dict(place=Tidy.observation_space, mission=gym.spaces.Text(9))

    def observe(self):
        return {"place": super().observe(), "mission": "go"}


class OldReset(Tidy):
    def reset(self):
        return super().reset()[0]


class ResetWithoutInfo(Tidy):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class OldStep(Tidy):
    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class NoSpaces(gym.Env):
    pass


class NotAnEnv:
    pass


def not_an_env():
    return NotAnEnv()
