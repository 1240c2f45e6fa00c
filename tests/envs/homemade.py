"""Environments as people write them, and a quick way to an `EnvFactory` for one."""

import inspect
import random
from types import MappingProxyType

import gymnasium as gym
import numpy as np
import torch
import yaml

from rlrun.envs.factory import EnvFactory
from rlrun.envs.startup.trial import run_trial
from tests.support import ROOT

_DEFAULTS = yaml.safe_load((ROOT / "configs/config.yaml").read_text())["env"]


def id_of(env):
    return env if isinstance(env, str) else f"{env.__module__}:{env.__name__}"


def factory(env, **keys):
    taken = inspect.signature(EnvFactory).parameters
    defaults = {key: value for key, value in _DEFAULTS.items() if key in taken}
    return EnvFactory(**defaults | {"id": id_of(env)} | keys)


def group(env, size=1, **keys):
    made = factory(env, **keys)
    spaces = made.probe(previous_action=False)
    if not made.is_stock():
        run_trial(made, spaces, size)
    return made.make_vector(size, spaces)


def words(env):
    return "env=gym", f"env.id={id_of(env)}"


class Walk(gym.Env):
    """The tidy one. It pays 1 on the right of the origin, and ends after seven steps."""

    observation_space = gym.spaces.Box(-100, 100, (2,), np.float32)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.t = self.noise(), 0
        return self.observe(), {}

    def step(self, action):
        self.x, self.t = self.x + float(action[0]) + self.noise(), self.t + 1
        return self.observe(), float(self.x > 0), self.t == 7, False, {"x": self.x}

    def noise(self):
        return self.np_random.uniform(-1, 1)

    def observe(self):
        return np.array([self.x, self.t], np.float32)


class ReusesItsArray(Walk):
    def __init__(self):
        self.buffer = np.zeros(2, np.float32)

    def observe(self):
        self.buffer[:] = super().observe()
        return self.buffer


class ReusesItsRewardAndInfo(Walk):
    def __init__(self):
        self.reward, self.info = np.zeros(()), {"x": np.zeros(1)}

    def step(self, action):
        observation, self.reward[()], terminated, truncated, info = super().step(action)
        self.info["x"][0] = info["x"]
        return observation, self.reward, terminated, truncated, self.info


class SpoilsItsAction(Walk):
    def step(self, action):
        result = super().step(action)
        action *= 100
        return result


class GivesLists(Walk):
    def step(self, action):
        observation, reward, *rest = super().step(action)
        return [observation.tolist(), [reward], *rest]


class GivesIntegers(Walk):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return observation, int(reward), int(terminated), 0, info


class GivesNumpy(Walk):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        observation = observation.astype(np.float64)
        observation.flags.writeable = False
        return observation, np.uint8(reward), np.array([terminated]), np.False_, info


class GivesTensors(Walk):
    def step(self, action):
        observation, reward, terminated, _, info = super().step(action)
        return torch.tensor(observation), torch.tensor(reward), torch.tensor(terminated), 0, info


class OddInfo(Walk):
    def step(self, action):
        *result, info = super().step(action)
        info |= {"text": "hi", "none": None, "nested": {"a": 1}, 3: 4.0, "self": self}
        info |= {"array": np.ones(3), "word": np.array(["a"]), "nan": np.nan, "huge": 10**400}
        return *result, MappingProxyType(info)


class ForgetsSuper(Walk):
    def reset(self, seed=None, options=None):
        self.x, self.t = self.noise(), 0
        return self.observe(), {}


class Endless(Walk):
    def step(self, action):
        observation, reward, *_, info = super().step(action)
        return observation, reward, False, False, info


class Clock(gym.Env):
    """Shows the frame's number and the action that it got, and pays the frame's number."""

    observation_space = gym.spaces.Box(0, np.inf, (2,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, frames=10**9):
        self.frames = frames

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.actions.append(action)
        frame = len(self.actions)
        return np.float32([frame, action]), frame, frame == self.frames, False, {}


class Pays(gym.Env):
    """Episodes of one step, which pay `reward` whatever is done, and report the action."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Box(10, 30, (1,), np.float32)

    def __init__(self, reward):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.reward, True, False, {"action": action}


class Camera(Walk):
    observation_space = gym.spaces.Box(0, 255, (12, 16, 3), np.uint8)

    def observe(self):
        return self.np_random.integers(256, size=(12, 16, 3), dtype=np.uint8)


class Talks(Walk):
    observation_space = gym.spaces.Dict(place=Walk.observation_space, mission=gym.spaces.Text(9))

    def observe(self):
        return {"place": super().observe(), "mission": "go"}


class DrawsGlobally(Walk):
    def noise(self):
        return random.uniform(-1, 1)


class Unrepeatable(Walk):
    def noise(self):
        return random.SystemRandom().uniform(-1, 1)


class Curriculum(Walk):
    """Counts its episodes, which changes nothing yet."""

    def __init__(self):
        self.episodes = 0

    def reset(self, *, seed=None, options=None):
        self.episodes += 1
        return super().reset(seed=seed)


class Drifts(Curriculum):
    def noise(self):
        return super().noise() + self.episodes


class SavesItself(Drifts):
    def state_dict(self):
        return {"x": self.x, "t": self.t, "episodes": self.episodes}

    def load_state_dict(self, state):
        vars(self).update(state)


class OldReset(Walk):
    def reset(self):
        return super().reset()[0]


class ResetWithoutInfo(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


class OldStep(Walk):
    def step(self, action):
        observation, reward, done, _, info = super().step(action)
        return observation, reward, done, info


class NoSpaces(gym.Env):
    pass


class NotAnEnv:
    pass


def not_an_env():
    return NotAnEnv()
