"""A trained policy, for use from Python."""

from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces.nested import value_at
from rlrun.envs.wrappers.masks import mask_path
from rlrun.nets.policy import Policy


class TrainedPolicy:
    """Takes the environment's own observations and gives members of its action space.

    It applies the checkpoint's normalisation, frozen. It keeps any memory between calls, so call
    `reset` at the start of each episode. An RL2 policy keeps it through a trial, so call `reset` at
    the start of each trial, and `feed_back` after every step.
    """

    def __init__(self, network: Policy, env: EnvFactory, seed: int) -> None:
        self.network, self._env = network, env
        self._actor, self._rng = network.actor(), np.random.default_rng(seed)
        self.reset()

    def make_env(self) -> gym.Env[Any, Any]:
        """The environment that it was trained in, as the checkpoint left it."""
        return self._env.make_for_eval()

    def reset(self) -> None:
        self._state = np.zeros((1, self._actor.state_size), np.float32)
        self._row, self._fed = self.network.spaces.observation.empty(1), True

    def feed_back(self, reward: float, done: bool) -> None:
        """Tell an RL2 policy what its last action earned, and whether the episode ended."""
        self.network.spaces.observation.feed_back(reward, done, self._row)
        self._fed = True

    def act(
        self, observation: Any, info: dict[str, Any] | None = None, *, stochastic: bool = False
    ) -> Any:
        """The likeliest action, or a sampled one. `info` matters if it holds an action mask."""
        spaces = self.network.spaces
        if spaces.observation.in_trials and not self._fed:
            raise RuntimeError(
                "An RL2 policy adapts to its rewards. Call feed_back(reward, terminated or "
                "truncated) after each step, and reset() at the start of each trial."
            )
        self._fed = False
        spaces.observation.encode(
            observation, self._with_mask(observation, info or {}), self._row[0]
        )
        sample = stochastic or not self.network.has_deterministic_action
        noise = self._actor.draw_noise(self._rng, 1) if sample else None
        action, self._state = self._actor.act(self._row, self._state, noise)
        spaces.observation.remember(action, self._row)
        return spaces.action.decode(action)[0]

    __call__ = act

    def _with_mask(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        """For an environment of the caller's own making, whose mask is not in its `info`."""
        codec, source = self.network.spaces.observation, self._env.profile.masks
        mask = info.get("action_mask", info.get("action_masks"))
        if mask is None and codec.masked and source in ("method", "observation"):
            if source == "method" or not (path := mask_path(codec.space)):
                raise ValueError(
                    'This policy needs its action mask. Give it as info["action_mask"], as the '
                    "environment from make_env() does."
                )
            mask = value_at(observation, path)[-1 if self._env.frame_stack > 1 else slice(None)]
        return {"action_mask": mask} if codec.masked else info
