"""Games in PettingZoo's parallel API."""

import gymnasium as gym
import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import BaseParallelWrapper


class Relay(ParallelEnv):
    """Agent i earns i + 1 a step. The first leaves after 2 steps, and the last joins after 1."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    possible_agents = ("runner_0", "runner_1", "runner_2")

    def __init__(self, render_mode=None):
        self.render_mode, self.level = render_mode, 0.0

    def observation_space(self, agent):
        return gym.spaces.Box(-np.inf, np.inf, (3,))

    def action_space(self, agent):
        return gym.spaces.Box(-1, 1, (1,))

    def set_progress(self, fraction):
        self.level = fraction

    def reset(self, seed=None, options=None):
        self.agents, self.t = ["runner_0", "runner_1"], 0
        self.rng = np.random.default_rng(seed)
        return self._observe(self.agents), {agent: {} for agent in self.agents}

    def _observe(self, agents):
        return {a: np.array([int(a[-1]), self.t, self.rng.random()], np.float32) for a in agents}

    def state(self):
        return np.array([self.t, len(self.agents)], np.float32)

    def step(self, actions):
        assert list(actions) == self.agents
        self.t += 1
        rewards = {agent: int(agent[-1]) + 1.0 for agent in actions}
        terminations = {agent: agent == "runner_0" and self.t == 2 for agent in actions}
        truncations = dict.fromkeys(actions, self.t == 5)
        self.agents = [a for a in actions if not (terminations[a] or truncations[a])]
        self.agents += ["runner_2"] * (self.t == 1)
        infos = {agent: {"level": self.level} for agent in actions}
        return (
            self._observe(sorted({*actions, *self.agents})),
            rewards,
            terminations,
            truncations,
            infos,
        )

    def render(self):
        return np.full((16, 16, 3), 40 * self.t, np.uint8)


class Untidy(Relay):
    """Never takes an agent off its list."""

    def __init__(self, prefix=""):
        super().__init__()
        self.prefix = prefix

    def step(self, actions):
        listed, self.agents = self.agents, list(actions)
        observations, rewards, *rest = super().step(actions)
        self.agents = sorted({*listed, *self.agents})
        return observations, {self.prefix + agent: x for agent, x in rewards.items()}, *rest


class Coached(BaseParallelWrapper):
    def set_progress(self, fraction):
        self.told = fraction


class Signals(ParallelEnv):
    """Unlike agents. The caller names the card that it sees, and the mover copies its own number.

    The caller has a picture of its card and a mask, and the mover a secret that only critics need.
    """

    possible_agents = ("caller", "mover")

    def observation_space(self, agent):
        if agent == "caller":
            seen = gym.spaces.Box(0, 255, (6, 6, 1), np.uint8)
            mask = gym.spaces.MultiBinary(3)
            return gym.spaces.Dict(seen=seen, action_mask=mask, secret=gym.spaces.Discrete(2))
        return gym.spaces.Dict(seen=gym.spaces.Box(-1, 1, (1,)), secret=gym.spaces.Discrete(2))

    def action_space(self, agent):
        return gym.spaces.Discrete(3) if agent == "caller" else gym.spaces.Box(-1, 1, (1,))

    def reset(self, seed=None, options=None):
        self.agents, self.t, self.rng = list(self.possible_agents), 0, np.random.default_rng(seed)
        return self._deal(), {agent: {} for agent in self.agents}

    def _deal(self):
        self.card, self.number = int(self.rng.integers(3)), self.rng.uniform(-0.8, 0.8)
        picture = np.zeros((6, 6, 1), np.uint8)
        picture[2 * self.card : 2 * self.card + 2] = 255
        mask = (np.arange(3) != (self.card + 1) % 3).astype(np.int8)
        return {
            "caller": {"seen": picture, "action_mask": mask, "secret": self.t % 2},
            "mover": {"seen": np.array([self.number], np.float32), "secret": self.t % 2},
        }

    def step(self, actions):
        assert actions["caller"] != (self.card + 1) % 3
        self.t += 1
        miss = abs(actions["mover"][0] - self.number)
        rewards = {"caller": float(actions["caller"] == self.card), "mover": 1 - 2 * float(miss)}
        over = dict.fromkeys(self.agents, self.t == 4)
        self.agents = [] if self.t == 4 else self.agents
        return self._deal(), rewards, over, dict.fromkeys(over, False), {a: {} for a in over}


class Turns(AECEnv):
    metadata = {"name": "turns"}  # noqa: RUF012
    possible_agents = ("white", "black")
