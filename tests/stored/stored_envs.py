"""The user's own code in stored runs. Those runs depend on it, so only ever add to it."""

import gymnasium as gym
import numpy as np


class Doors(gym.Env):
    """Open the door that is shown, seven times. The one after it is locked."""

    observation_space = gym.spaces.Box(0, 10, (3,))
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.show(), {}

    def step(self, action):
        reward, self.t = float(action == self.door), self.t + 1
        return self.show(), reward, self.t == 7, False, {}

    def show(self):
        self.door = int(self.np_random.integers(3))
        return 10 * np.eye(3, dtype=np.float32)[self.door]

    def action_masks(self):
        return np.arange(3) != (self.door + 1) % 3


class SavedDoors(Doors):
    def state_dict(self):
        return {"t": self.t, "door": self.door}

    def load_state_dict(self, state):
        vars(self).update(state)


def normalised_doors():
    return gym.wrappers.NormalizeObservation(Doors())


class LockedLate(Doors):
    """It gives masks with its steps, and none with a reset."""

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"action_mask": self.action_masks()}
