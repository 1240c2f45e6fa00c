"""Tiny environments whose values or best actions are known exactly."""

from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Constant(gym.Env):
    """Pays `reward` whatever happens, for 5 steps. The first to reach step `nan_at` pays NaN."""

    observation_space = Box(-1, 1, (1,))

    def __init__(self, reward=1.0, terminates=False, nan_at=None, bound=1.0):
        self.action_space = Box(-float(bound), float(bound), (1,))
        self._reward, self._terminates, self._nan_at, self._life = reward, terminates, nan_at, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._step = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self._step += 1
        self._life += 1
        reward = self._reward
        if self._life == self._nan_at and not Path("spoilt").exists():
            reward = np.nan
            Path("spoilt").touch()
        over = self._step == 5
        return np.zeros(1, np.float32), reward, over and self._terminates, over, {}


class Aim(gym.Env):
    """One step, which pays minus the distance from the action to a target of -1 or 1.

    An action that ignores the observation earns -1 at best.
    """

    action_space = Box(-2, 2, (1,))

    def __init__(self, shown_as="vector"):
        self._shown_as, image = shown_as, Box(0, 255, (6, 6, 1), np.uint8)
        self.observation_space = {
            "vector": Box(-1, 1, (1,)),
            "image": image,
            "dict": Dict(camera=image, side=Discrete(2)),
        }[shown_as]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._side = int(self.np_random.integers(2))
        return self._observe(), {}

    def step(self, action):
        assert action in self.action_space
        return self._observe(), -abs(float(action[0]) - (2 * self._side - 1)), True, False, {}

    def _observe(self):
        image = np.zeros((6, 6, 1), np.uint8)
        if self._shown_as == "dict":
            return {"camera": image, "side": self._side}
        image[3 * self._side : 3 * self._side + 3] = 255
        return image if self._shown_as == "image" else np.float32([2 * self._side - 1])


class Line(gym.Env):
    """Five steps along a line. It pays `pay` times the position."""

    observation_space, action_space = Box(-9, 9, (1,)), Box(-1, 1, (1,))

    def __init__(self, pay=1.0):
        self._pay = pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._position, self._steps = self.np_random.uniform(-1, 1, 1), 0
        return self._position, {}

    def step(self, action):
        self._position, self._steps = self._position + action, self._steps + 1
        return self._position, self._pay * self._position[0], False, self._steps == 5, {}


class Exit(gym.Env):
    """Shows the time. Action 1 leaves, and ten steps is the limit."""

    observation_space, action_space = Discrete(11), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self._steps = 0
        return 0, {}

    def step(self, action):
        self._steps += 1
        return self._steps, 0.0, action == 1, self._steps == 10, {}


class Recall(gym.Env):
    """Shows a cue and then nothing. Each of six steps pays 1 for repeating it."""

    observation_space, action_space = Discrete(3), Discrete(2, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._cue, self._steps = int(self.np_random.integers(2)), 0
        return self._cue, {"answer": self._cue - 1}

    def step(self, action):
        self._steps += 1
        answer = self._cue - 1
        return 2, float(action == answer), self._steps == 6, False, {"answer": answer}


class Cue(gym.Env):
    """Shows left or right once, and pays 1 for naming that side `delay` steps later."""

    action_space = Discrete(2)

    def __init__(self, delay=20, pixels=False):
        self.delay, self.pixels = delay, pixels
        picture = Box(0, 255, (6, 6, 1), np.uint8)
        self.observation_space = picture if pixels else Box(0, 1, (3,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side, self.time = int(self.np_random.integers(2)), 0
        return self.observe(), {}

    def step(self, action):
        due = self.time == self.delay
        self.time += 1
        return self.observe(), float(due and action == self.side), due, False, {}

    def observe(self):
        first, due = self.time == 0, self.time == self.delay
        lamps = np.array([first and self.side == 0, due, first and self.side == 1])
        if self.pixels:
            lamps = 255 * np.tile(lamps.repeat(2), (6, 1))[..., None]
        return lamps.astype(self.observation_space.dtype)


class Quadrant(gym.Env):
    """Pays 1 for naming the quarter of a noisy picture in which a red square lies."""

    action_space = Discrete(4)

    def __init__(self, side):
        self.side = side
        self.observation_space = Box(0, 255, (side, side, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        half, size = self.side // 2, self.side // 5
        self.picture = self.np_random.integers(128, size=(self.side, self.side, 3), dtype=np.uint8)
        self.quarter = int(self.np_random.integers(4))
        corner = half * np.array(divmod(self.quarter, 2))
        top, left = corner + self.np_random.integers(half - size + 1, size=2)
        self.picture[top : top + size, left : left + size] = 255, 0, 0
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.quarter), True, False, {}


class Lock(gym.Env):
    """Pays 1 for 12 right digits in a row, of a code that the seed fixes. A wrong one starts over.

    Chance takes about 3^12 steps.
    """

    action_space = Discrete(3)

    def __init__(self, shown_as="vector", seeded=True):
        self._image, self._seeded = shown_as == "image", seeded
        self._own = np.random.default_rng(0)
        shape, kind = ((24, 24, 3), np.uint8) if self._image else ((1,), np.float32)
        self.observation_space = Box(0, 255, shape, kind)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.code = (self.np_random if self._seeded else self._own).integers(3, size=12)
        self.right = 0
        return self._observe(), {}

    def step(self, action):
        self.right = self.right + 1 if action == self.code[self.right] else 0
        opened = self.right == 12
        return self._observe(), float(opened), opened, False, {}

    def _observe(self):
        if not self._image:
            return np.float32([self.right])
        image = np.zeros((24, 24, 3), np.uint8)
        image[: 2 * self.right] = 255
        return image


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
