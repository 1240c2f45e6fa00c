"""Environments whose readings are faulty, rare or in odd units."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box


def gauge(name="Dial", **kwargs):
    arguments = [f"env.kwargs.{key}={value}" for key, value in kwargs.items()]
    return ["env=gym", f"env.id={__file__}:{name}", *arguments]


class Dial(gym.Env):
    """Ten steps, each costing the distance from the action to a needle between -1 and 1.

    The best constant action returns -5. The needle is shown in a `unit`, past an `offset`, beside a
    constant. At the steps in `faults`, counted over all episodes, the errors are added.
    """

    observation_space, action_space = Box(-np.inf, np.inf, (2,)), Box(-1, 1, (1,))

    def __init__(self, unit=1.0, offset=0.0, faults=(), observation=0.0, reward=0.0):
        self._unit, self._offset, self._faults = unit, offset, faults
        self._errors, self._steps = (observation, reward), 0

    def _look(self):
        self._needle = self.np_random.uniform(-1, 1)
        return np.float32([self._offset + self._unit * self._needle, 7 * self._unit])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._time = 0
        return self._look(), {}

    def step(self, action):
        self._time, self._steps = self._time + 1, self._steps + 1
        reward, observation = -abs(float(action[0]) - self._needle), self._look()
        if self._steps in self._faults:
            observation, reward = observation + self._errors[0], reward + self._errors[1]
        return observation, reward, self._time == 10, False, {}

    def state_dict(self):
        return {"now": (self._steps, self._time, self._needle, self.np_random.bit_generator.state)}

    def load_state_dict(self, state):
        self._steps, self._time, self._needle, self.np_random.bit_generator.state = state["now"]


class Awakening(Dial):
    """After `quiet` steps, the needle's unit grows a thousandfold and the constant begins to move.

    Only then is there a reward: `prize`, at every 50th step.
    """

    def __init__(self, quiet, prize):
        super().__init__()
        self._quiet, self._prize = quiet, prize

    def step(self, action):
        observation, _, *rest = super().step(action)
        if self._steps < self._quiet:
            return observation, 0.0, *rest
        self._unit = 1000.0
        return self._look(), self._prize * (self._steps % 50 == 0), *rest


def follow(observation):
    return observation[:1]


def eager(observation):
    return 5 * observation[:1]


def degrees(observation):
    return np.degrees(observation[:1])


def other_limits(observation):
    return np.clip(5 * observation[:1], -3, 3)
