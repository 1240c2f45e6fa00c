"""Quick tasks of many kinds, on which the defaults are searched and then judged.

It needs only Gymnasium, so that a peer plays the same tasks.
"""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv


class Task(NamedTuple):
    id: str
    random: float  # the mean return of random actions, which counts as 0
    good: float  # that of a well-tuned learner with a long budget, which counts as 1
    discrete: bool

    def normalised(self, score: float) -> float:
        return (score - self.random) / (self.good - self.random)


def in_odd_units(base: str, reward_unit: float) -> gym.Env:
    """Each reading has a unit of its own, from 0.001 to 1,000, and is far from zero."""
    env = gym.make(base)
    shape = env.observation_space.shape
    units = np.logspace(-3, 3, *shape, dtype=np.float32)
    space = gym.spaces.Box(-np.inf, np.inf, shape)
    env = wrappers.TransformObservation(env, lambda readings: (readings + 20) * units, space)
    return wrappers.TransformReward(env, lambda reward: reward * reward_unit)


class Glimpsed(gym.ObservationWrapper):
    """Some of the readings, with noise."""

    def __init__(self, env: gym.Env, shown: list[int], noise: float) -> None:
        super().__init__(env)
        self.shown, self.noise = shown, noise
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (len(shown),))

    def observation(self, readings: np.ndarray) -> np.ndarray:
        return self.np_random.normal(readings[self.shown], self.noise).astype(np.float32)


def without_velocities(base: str, shown: list[int], noise: float) -> gym.Env:
    """The last three glimpses of the positions."""
    env = wrappers.FrameStackObservation(Glimpsed(gym.make(base), shown, noise), 3)
    return wrappers.FlattenObservation(env)


class Chase(gym.Env):
    """From pixels: step onto a dot, which then appears somewhere else."""

    SIDE = 8
    MOVES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)
    action_space = gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.dot = self.np_random.integers(self.SIDE, size=(2, 2))
        return self._draw(), {}

    def step(self, action):
        self.place = (self.place + self.MOVES[action]).clip(0, self.SIDE - 1)
        if caught := bool((self.place == self.dot).all()):
            self.dot = self.np_random.integers(self.SIDE, size=2)
        return self._draw(), float(caught), False, False, {}

    def _draw(self) -> np.ndarray:
        picture = np.zeros((self.SIDE, self.SIDE), np.uint8)
        picture[tuple(self.dot)], picture[tuple(self.place)] = 128, 255
        return picture


class Shop(gym.Env):
    """Order stock, which takes two days to come. Each order and each item held has a cost."""

    ROOM, DEMAND, MARGIN, ORDER_COST, HOLDING_COST = 60, 5, 4.0, 25.0, 0.5
    observation_space = gym.spaces.Box(0, ROOM, (3,))
    action_space = gym.spaces.Discrete(7)  # boxes of five

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.coming = 10, [0, 0]
        return np.float32([self.stock, *self.coming]), {}

    def step(self, action):
        arrived, *self.coming = *self.coming, 5 * int(action)
        self.stock = min(self.stock + arrived, self.ROOM)
        self.stock -= (sold := min(self.stock, self.np_random.poisson(self.DEMAND)))
        cost = self.ORDER_COST * bool(action) + self.HOLDING_COST * self.stock
        return np.float32([self.stock, *self.coming]), self.MARGIN * sold - cost, False, False, {}


class Thrusters(gym.Env):
    """Eight thrusters in a ring move a puck. The only reward is for reaching a far spot."""

    DIRECTIONS = np.exp(2j * np.pi * np.arange(8) / 8)
    observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
    action_space = gym.spaces.Box(-1, 1, (8,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0j
        return np.zeros(2, np.float32), {}

    def step(self, action):
        self.place += 0.05 * self.DIRECTIONS @ action
        there = bool(abs(self.place - 2) < 0.5)
        return np.float32([self.place.real, self.place.imag]), float(there), there, False, {}


def _own(name: str, make, limit: int, **kwargs) -> str:
    gym.register(f"{name}-v0", make, max_episode_steps=limit, kwargs=kwargs)
    return f"{__name__}:{name}-v0"


_CLIFF = _own("Cliff", CliffWalkingEnv, 200, is_slippery=True)
_ODD_PENDULUM = _own("OddPendulum", in_odd_units, 200, base="Pendulum-v1", reward_unit=1000)
_ODD_ACROBOT = _own("OddAcrobot", in_odd_units, 500, base="Acrobot-v1", reward_unit=0.001)
_ODD_CARTPOLE = _own("OddCartPole", in_odd_units, 500, base="CartPole-v1", reward_unit=10_000)
_BLURRED_CARTPOLE = _own(
    "BlurredCartPole", without_velocities, 500, base="CartPole-v1", shown=[0, 2], noise=0.003
)
_BLURRED_PENDULUM = _own(
    "BlurredPendulum", without_velocities, 200, base="Pendulum-v1", shown=[0, 1], noise=0.02
)

SEARCHED = {
    "half_cheetah": Task("HalfCheetah-v5", -280, 6000, discrete=False),
    "hopper": Task("Hopper-v5", 20, 3500, discrete=False),
    "walker2d": Task("Walker2d-v5", 0, 4500, discrete=False),
    "ant": Task("Ant-v5", -60, 4500, discrete=False),
    "reacher": Task("Reacher-v5", -43, -3.5, discrete=False),
    "odd_pendulum": Task(_ODD_PENDULUM, -1_230_000, -150_000, discrete=False),
    "lunar_lander": Task("LunarLander-v3", -180, 280, discrete=True),
    "taxi": Task("Taxi-v4", -770, 8, discrete=True),
    "mountain_car": Task("MountainCar-v0", -200, -100, discrete=True),
    "blurred_cartpole": Task(_BLURRED_CARTPOLE, 22, 500, discrete=True),
    "chase": Task(_own("Chase", Chase, 50), 0.4, 9, discrete=True),
    "double_pendulum": Task("InvertedDoublePendulum-v5", 50, 9360, discrete=False),
    "continuous_lander": Task("LunarLanderContinuous-v3", -210, 280, discrete=False),
    "frozen_lake": Task("FrozenLake8x8-v1", 0, 0.9, discrete=True),
    "odd_acrobot": Task(_ODD_ACROBOT, -0.499, -0.075, discrete=True),
    "continuous_car": Task("MountainCarContinuous-v0", -33, 95, discrete=False),
    "thrusters": Task(_own("Thrusters", Thrusters, 100), 0, 1, discrete=False),
    "cliff": Task(_CLIFF, -200, -65, discrete=True),  # from standing still, which beats random
}
KEPT_BACK = {
    "bipedal_walker": Task("BipedalWalker-v3", -100, 300, discrete=False),
    "pusher": Task("Pusher-v5", -150, -22, discrete=False),
    "blurred_pendulum": Task(_BLURRED_PENDULUM, -1230, -160, discrete=False),
    "swimmer": Task("Swimmer-v5", 0, 360, discrete=False),
    "shop": Task(_own("Shop", Shop, 100), 37, 850, discrete=True),  # from ordering nothing
    "odd_cartpole": Task(_ODD_CARTPOLE, 220_000, 5_000_000, discrete=True),
}
TASKS = SEARCHED | KEPT_BACK
