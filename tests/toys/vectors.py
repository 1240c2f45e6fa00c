"""Vector environments, with single ones that play the same episodes."""

import itertools

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space

MODES = {
    "next": AutoresetMode.NEXT_STEP,
    "same": AutoresetMode.SAME_STEP,
    "blind": AutoresetMode.SAME_STEP,  # with no final observation
    "disabled": AutoresetMode.DISABLED,
}
SPACE = gym.spaces.Box(-np.inf, np.inf, (3,))


def length_of(copy, episode):
    return 2 + (copy + 2 * episode) % 4


class Count(gym.Env):
    """Observes its number, its episode and its step. Odd episodes end at a time limit."""

    observation_space, action_space = SPACE, gym.spaces.Box(-1, 1, (1,))

    def __init__(self, copy=0):
        self.copy, self.episode = copy, -1

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = self.episode + 1, 0
        return self._observe(), {"from_reset": 1.0}

    def step(self, action):
        self.t += 1
        over, odd = self.t == length_of(self.copy, self.episode), self.episode % 2 == 1
        info = {"parts": {"time": float(self.t)}} | ({"bonus": 10.0} if over else {})
        return self._observe(), self.t + self.copy / 10, over and not odd, over and odd, info

    def _observe(self):
        return np.array([self.copy, self.episode, self.t], np.float32)


def synced(num_envs, mode="next"):
    return SyncVectorEnv(
        [lambda i=i: Count(i) for i in range(num_envs)], autoreset_mode=MODES[mode]
    )


def batched_cartpole(num_envs):
    return gym.make_vec("CartPole-v1", num_envs, "vector_entry_point")


class Batched(VectorEnv):
    """A base for simulators that reset in any mode, and reuse their array of observations."""

    single_observation_space, single_action_space = SPACE, Count.action_space

    def __init__(self, num_envs, mode="next", tensors=False):
        self.num_envs, self.mode, self.tensors = num_envs, mode, tensors
        self.metadata = {"autoreset_mode": MODES[mode], "render_modes": ["rgb_array"]}
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.t, self.ended = np.zeros(num_envs, int), np.zeros(num_envs, bool)
        self.shown = None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._begin((options or {}).get("reset_mask", np.ones(self.num_envs, bool)))
        return self._show(), {}

    def _begin(self, mask):
        self.t[mask], self.ended[mask] = 0, False
        self.begin(mask)

    def step(self, actions):
        assert isinstance(actions, np.ndarray) != self.tensors
        assert self.mode == "next" or not self.ended.any()
        filler, self.t = self.ended.copy(), self.t + 1
        reward, terminated, truncated, info = self.move(np.asarray(actions))
        terminated, truncated = terminated & ~filler, truncated & ~filler
        self.ended = terminated | truncated
        if self.mode == "same":
            info["final_obs"] = self._out(self.observe())
        self._begin(self.ended.copy() if self.mode in ("same", "blind") else filler)
        reward = np.where(filler, np.nan, reward)
        return self._show(), *map(self._out, (reward, terminated, truncated)), info

    def _show(self):
        if isinstance(now := self.observe(), dict):
            return {key: self._out(values) for key, values in now.items()}
        if self.shown is None:
            self.shown = now
        self.shown[...] = now
        return self._out(self.shown)

    def _out(self, array):
        if not self.tensors:
            return array
        import torch

        return torch.from_numpy(array)


class Counts(Batched):
    """`Count`, for many copies at once."""

    def __init__(self, num_envs, mode="next", tensors=False):
        super().__init__(num_envs, mode, tensors)
        self.copy, self.episode = np.arange(num_envs), np.full(num_envs, -1)

    def begin(self, mask):
        self.episode[mask] += 1

    def observe(self):
        return np.column_stack([self.copy, self.episode, self.t]).astype(np.float32)

    def move(self, actions):
        over, odd = self.t == length_of(self.copy, self.episode), self.episode % 2 == 1
        info = {"parts": {"time": self.t * 1.0}, "bonus": over * 10.0, "_bonus": over}
        return self.t + self.copy / 10, over & ~odd, over & odd, info


class Pucks(Batched):
    """Push a puck to zero, against a wind that only `hidden` shows. Its pay is hidden too."""

    single_observation_space = gym.spaces.Dict(
        position=gym.spaces.Box(-np.inf, np.inf, (1,)),
        noisy=gym.spaces.Box(-np.inf, np.inf, (1,)),
        hidden=gym.spaces.Box(-np.inf, np.inf, (1,)),
    )

    def __init__(self, num_envs, mode="blind", tensors=False, pay=0.0, render_mode=None):
        super().__init__(num_envs, mode, tensors)
        self.x, self.luck = np.zeros((2, num_envs))
        self.pay, self.reach, self.render_mode = pay, 1.0, render_mode
        self.limit = 8 + np.arange(num_envs) % 5

    def set_progress(self, fraction):
        self.reach = 1 + fraction

    def begin(self, mask):
        self.x[mask] = self.np_random.uniform(-self.reach, self.reach, mask.sum())
        self.luck[mask] = self.np_random.uniform(-1, 1, mask.sum())

    def observe(self):
        noisy = 3 * self.x + self.np_random.normal(0, 0.01, self.num_envs)
        return {"position": self.x[:, None], "noisy": noisy[:, None], "hidden": self.luck[:, None]}

    def move(self, actions):
        self.x = self.x + 0.5 * actions[:, 0]
        reward = self.pay * self.luck - np.abs(self.x)
        info = {"reach": self.reach}
        return reward, np.zeros(self.num_envs, bool), self.t >= self.limit, info

    def render(self):
        return [np.full((16, 16, 3), int(100 + 20 * x), np.uint8) for x in self.x]


class Secretive(Pucks):
    """Its state is in an iterator, which cannot be saved. Its count of resets can."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.gusts, self.resets = iter(np.sin(np.arange(100_000))), 0

    def begin(self, mask):
        super().begin(mask)
        self.resets += int(mask.sum())

    def move(self, actions):
        *outcome, info = super().move(actions + next(self.gusts))
        return *outcome, info | {"resets": self.resets}


class Scheduled(Pucks):
    """Has an iterator that the start-up check does not see it use."""

    def __init__(self, num_envs):
        super().__init__(num_envs)
        self.pushes = itertools.cycle([1, -1])


class Doors(Batched):
    """Choose among the doors that are open. It fails if a closed one is chosen."""

    single_observation_space, single_action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(4)

    def __init__(self, num_envs, mode="next"):
        super().__init__(num_envs, mode)
        self.closed_door = np.zeros(num_envs, int)

    def begin(self, mask):
        self.closed_door[mask] = self.np_random.integers(4, size=mask.sum())

    def observe(self):
        return self.closed_door.copy()

    def action_masks(self):
        return np.arange(4) != self.closed_door[:, None]

    def move(self, actions):
        assert (self.ended | (actions != self.closed_door)).all()
        ends = self.t >= 2 + np.arange(self.num_envs) % 2
        return actions * 1.0, ends, np.zeros(self.num_envs, bool), {}


class Glitchy(Counts):
    """Spoils what copy 2 gives at its 30th step, which is after the start-up check."""

    def __init__(self, num_envs, fault):
        super().__init__(num_envs, "disabled")
        self.fault, self.calls = fault, 0

    def step(self, actions):
        observation, reward, terminated, truncated, info = super().step(actions)
        self.calls += 1
        match self.fault if self.calls == 30 else None:
            case "nan":
                observation[2, 1] = np.nan
            case "reward":
                reward[2] = np.inf
            case "count":
                observation = observation[:2]
            case "rewards":
                reward = reward[:2]
            case "ragged":
                observation = [row[:1] if i == 2 else row for i, row in enumerate(observation)]
            case "shape":
                observation = observation[:, :2]
            case "flag":
                terminated = np.where(self.copy == 2, np.nan, terminated)
        return observation, reward, terminated, truncated, info


class Undeclared(Counts):
    def __init__(self, num_envs, mode):
        super().__init__(num_envs, mode)
        self.metadata = {}

    def step(self, actions):
        observation, reward, *rest = super().step(actions)
        return observation, np.nan_to_num(reward), *rest
