"""A trained policy, for use from Python."""

import os
from collections.abc import Mapping
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from rlrun.config.keys import Config
from rlrun.config.settings import Version
from rlrun.envs.factory import EnvFactory
from rlrun.envs.masks import mask_path
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces.nested import subspaces, value_at
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.errors import InputError
from rlrun.files import typed_path
from rlrun.importer import UserCode
from rlrun.nets.policy import Policy
from rlrun.run.checkpoints import Which
from rlrun.run.load import Saved, open_network, open_saved
from rlrun.secrets import redacting_errors


class TrainedPolicy:
    """Takes the environment's own observations and gives members of its action space.

    It applies the checkpoint's normalisation, frozen. It keeps any recurrent state between calls,
    so call `reset` at the start of each episode. An RL2 policy keeps it through a trial, so call
    `reset` at the start of each trial, and `feed_back` after every step.

    The run's own code is active only during a call, so the program keeps its modules and directory.
    """

    def __init__(
        self,
        network: Policy,
        config: Config,
        profile: EnvProfile,
        code: UserCode,
        env: EnvFactory | Exception,
    ) -> None:
        """`env` may be the reason why there is none."""
        self.network, self._env, self._masks = network, env, profile.masks
        self._stacked = config["env"].get("frame_stack", 1) > 1
        self._actor, self._rng = network.actor(), np.random.default_rng(config["seed"])
        self._code = code if code.used or code.directory != Path.cwd() else None
        users_network = any(type(part).__module__ in code.used for part in network.modules())
        self._acting = code.active if users_network else nullcontext
        self.reset()

    def make_env(self) -> gym.Env[Any, Any]:
        """The environment that it was trained in, as the checkpoint left it."""
        if isinstance(self._env, Exception):
            raise self._env
        if self._code is None:
            return self._env.make_for_eval()
        with redacting_errors(), self._code.active():
            return _WithCode(self._env.make_for_eval(), self._code)

    def reset(self, which: Any = None) -> None:
        """For a batch, `which` may flag or list the environments whose episodes have ended."""
        if which is None:
            self._begin(0)
        elif len(self._rows):
            self._state[which], self._rows[which] = 0, 0

    def _begin(self, size: int) -> None:
        self._state = np.zeros((size, self._actor.state_size), np.float32)
        self._rows, self._fed = self.network.spaces.observation.empty(size), True

    def feed_back(self, reward: Any, done: Any) -> None:
        """Tell an RL2 policy what its last action earned, and whether the episode ended."""
        self.network.spaces.observation.feed_back(reward, done, self._rows)
        self._fed = True

    def act(
        self, observation: Any, info: dict[str, Any] | None = None, *, stochastic: bool = False
    ) -> Any:
        """The deterministic action, or a sampled one. `info` matters if it has an action mask.

        A batch of observations, as a vector environment gives, gets a batch of actions.
        """
        codec, actions = self.network.spaces.observation, self.network.spaces.action
        if codec.in_trials and not self._fed:
            raise RuntimeError(
                "An RL2 policy adapts to its rewards. Call feed_back(reward, terminated or "
                "truncated) after each step, and reset() at the start of each trial."
            )
        batch, info = _batch_size(observation, codec), info or {}
        self._fit(batch or 1)
        self._fed = False
        masks: Any = {key: info[key] for key in ("action_mask", "action_masks") if key in info}
        for i, row in enumerate(self._rows):
            one, own = (_member(x, i) if batch else x for x in (observation, masks))
            codec.encode_for_policy(one, self._with_mask(one, own), row)
        with self._acting():
            sample = stochastic or not self.network.has_deterministic_action
            noise = self._actor.draw_noise(self._rng, len(self._rows)) if sample else None
            action, state = self._actor.act(self._rows, self._state, noise)
        self._state = state.copy()
        codec.remember(action, self._rows)
        decoded = actions.decode(action)
        if not batch:
            return decoded[0]
        empty: Any = create_empty_array(actions.space, batch)
        return concatenate(actions.space, decoded, empty)

    __call__ = act

    def _fit(self, size: int) -> None:
        if size != len(self._rows):
            remembers = self._actor.state_size or self.network.spaces.observation.previous_action
            if remembers and len(self._rows):
                raise ValueError(
                    f"This policy has a state for {len(self._rows)} environments, and was given "
                    f"{size} observations. Call reset() first."
                )
            self._begin(size)

    def _with_mask(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        """For an environment of the caller's own making, whose mask is not in its `info`."""
        codec, source = self.network.spaces.observation, self._masks
        mask = info.get("action_mask", info.get("action_masks"))
        if mask is None and codec.masked and source in ("method", "observation"):
            if source == "method" or not (path := mask_path(codec.space)):
                raise ValueError(
                    'This policy needs its action mask. Give it as info["action_mask"], as the '
                    "environment from make_env() does."
                )
            mask = value_at(observation, path)[-1 if self._stacked else slice(None)]
        return {"action_mask": mask} if codec.masked else info


def _batch_size(observation: Any, codec: ObservationCodec) -> int | None:
    """None for one observation, and for one that does not fit, which the codec will explain."""
    path, leaf = next(subspaces(codec.chosen, "observation"))
    with suppress(LookupError, TypeError, ValueError):
        shape = np.shape(value_at(observation, path))
        return shape[0] if shape and shape[1:] == leaf.shape else None
    return None


def _member(batch: Any, index: int) -> Any:
    if isinstance(batch, Mapping):
        return {key: _member(value, index) for key, value in batch.items()}
    return tuple(_member(x, index) for x in batch) if isinstance(batch, tuple) else batch[index]


class TrainedTeam(TrainedPolicy):
    """Takes and gives dictionaries by agent, as PettingZoo's parallel API does."""

    def __init__(self, saved: Saved) -> None:
        super().__init__(saved.policy, saved.config, saved.env.profile, saved.code, saved.env)
        with closing(saved.env.make_for_eval()) as game:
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
    they are now. If the environment is not trusted or cannot be made, the policy acts all the same,
    and `make_env` says what is wrong.
    """
    folder = typed_path(os.fspath(path), "The path")
    options: dict[str, Any] = {"trusted": trust, "remedy": "trust=True", "code": code}
    try:
        with redacting_errors():
            saved = open_saved(folder, checkpoint, **options)
    except Exception as reason:
        alone = None
        with suppress(InputError), redacting_errors():  # the first reason says more
            alone = open_network(folder, checkpoint, **options)
        if alone is None:
            raise
        with alone[-1].active():
            return TrainedPolicy(*alone, reason)
    with saved.code.active():
        if saved.env.has_agents:
            return TrainedTeam(saved)
        return TrainedPolicy(saved.policy, saved.config, saved.env.profile, saved.code, saved.env)
