"""A trained policy, for use from Python."""

import os
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.config.settings import Version
from rlrun.envs.spaces.nested import value_at
from rlrun.envs.wrappers import mask_path
from rlrun.files import typed_path
from rlrun.importer import UserCode
from rlrun.run.checkpoints import Which
from rlrun.run.load import Saved, open_saved
from rlrun.secrets import redacting_errors


class TrainedPolicy:
    """Takes the environment's own observations and gives members of its action space.

    It applies the checkpoint's normalisation, frozen. It keeps any recurrent state between calls,
    so call `reset` at the start of each episode. An RL2 policy keeps it through a trial, so call
    `reset` at the start of each trial, and `feed_back` after every step.

    The run's own code is active only during a call, so the program keeps its modules and directory.
    """

    def __init__(self, saved: Saved) -> None:
        self.network, self._env, code = saved.policy, saved.env, saved.code
        self._actor, self._rng = self.network.actor(), np.random.default_rng(saved.settings.seed)
        self._code = code if code.used or code.directory != Path.cwd() else None
        users_network = any(type(part).__module__ in code.used for part in self.network.modules())
        self._acting = code.active if users_network else nullcontext
        self.reset()

    def make_env(self) -> gym.Env[Any, Any]:
        """The environment that it was trained in, as the checkpoint left it."""
        if self._code is None:
            return self._env.make_for_eval()
        with redacting_errors(), self._code.active():
            return _WithCode(self._env.make_for_eval(), self._code)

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
        """The deterministic action, or a sampled one. `info` matters if it has an action mask."""
        spaces = self.network.spaces
        if spaces.observation.in_trials and not self._fed:
            raise RuntimeError(
                "An RL2 policy adapts to its rewards. Call feed_back(reward, terminated or "
                "truncated) after each step, and reset() at the start of each trial."
            )
        self._fed = False
        info = self._with_mask(observation, info or {})
        spaces.observation.encode_for_policy(observation, info, self._row[0])
        with self._acting():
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


class TrainedTeam(TrainedPolicy):
    """Takes and gives dictionaries by agent, as PettingZoo's parallel API does."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved)
        with closing(self._env.make_for_eval()) as game:
            self._game: Any = game.unwrapped

    def make_env(self) -> Any:
        """The PettingZoo game that it was trained in, as the checkpoint left it."""
        game: Any = super().make_env().unwrapped
        return game.game

    def act(
        self, observation: Any, info: dict[str, Any] | None = None, *, stochastic: bool = False
    ) -> Any:
        """An action for each agent that has an observation."""
        joint, masks = self._game.joint(observation), self._game.masks(observation, info)
        actions = super().act(joint, masks, stochastic=stochastic)
        return {agent: action for agent, action in actions.items() if agent in observation}

    __call__ = act


class _WithCode(gym.Wrapper[Any, Any, Any, Any]):
    """An environment whose calls run with the code of its run active."""

    def __init__(self, env: gym.Env[Any, Any], code: UserCode) -> None:
        super().__init__(env)
        self._code = code

    def __getattr__(self, name: str) -> Any:
        """Such as a family's `set_task`."""
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        with self._code.active():
            return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        with self._code.active():
            return self.env.step(action)

    def render(self) -> Any:
        with self._code.active():
            return self.env.render()

    def close(self) -> None:
        with self._code.active():
            self.env.close()


def load_policy(
    path: str | os.PathLike[str],
    *,
    checkpoint: Which | None = None,
    trust: bool = False,
    code: Version = "saved",
) -> TrainedPolicy:
    """The policy of a run, or of one of its checkpoints.

    `checkpoint` is "last" (the default), "best" or an epoch. `trust` allows importing the code that
    the run names outside rlrun. That is the run's own copy, or with `code="current"` the files as
    they are now.
    """
    with redacting_errors():
        folder = typed_path(os.fspath(path), "The path")
        saved = open_saved(folder, checkpoint, trusted=trust, remedy="trust=True", code=code)
    with saved.code.active():
        return (TrainedTeam if saved.env.has_agents else TrainedPolicy)(saved)
