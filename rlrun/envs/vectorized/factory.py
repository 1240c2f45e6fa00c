"""The `env` section of a config, where it names a vector environment."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.wrappers import vector as wrappers

from rlrun.envs.arguments import with_dataclasses
from rlrun.envs.factory import EnvFactory
from rlrun.envs.masks import Masks
from rlrun.envs.mujoco.task import MujocoTask
from rlrun.envs.normalizing import RAW_REWARD, as_float32
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.nested import subspaces
from rlrun.envs.spaces.observations import with_keys
from rlrun.envs.vectorized.adapters import FirstCopy, VectorRows
from rlrun.envs.vectorized.copies import Copies, autoreset_mode
from rlrun.envs.vectorized.resumable import ResumableCopies
from rlrun.envs.wrappers import Env, layers, wrapped
from rlrun.errors import InputError

# What these do to an observation does not depend on its scale.
_SCALE_FREE = (
    *(gym.vector.VectorActionWrapper, gym.vector.VectorRewardWrapper),
    *(wrappers.NormalizeReward, wrappers.RecordEpisodeStatistics, wrappers.FlattenObservation),
)


@dataclass(kw_only=True)
class VectorFactory(EnvFactory):
    """Every instance has `n_envs` copies, so that one's state fits another."""

    is_vector = True
    batchable = False
    may_resume_exactly = True  # false in a suite whose simulator is known to hide its state
    takes_any_size = False  # true in a suite where a few episodes need only a few copies

    def __post_init__(self) -> None:
        if "num_envs" in self.kwargs:
            raise InputError(
                f"In place of env.kwargs.num_envs, use sampler.n_envs={self.kwargs['num_envs']}."
            )
        if self.frame_skip > 1 or self.frame_stickiness:
            raise InputError(
                f"{self.id} is a vector environment, whose copies cannot repeat an action one by "
                "one. Leave out env.frame_skip and env.frame_stickiness, and repeat it in its step."
            )

    def is_stock(self) -> bool:
        return False

    def create_vector(self, size: int) -> VectorEnv:
        """The bare environment. A suite overrides this."""
        spec = self.find()
        creator = _creator(spec)
        arguments = spec.kwargs | with_dataclasses(creator, self.kwargs, spec.kwargs)
        parameters = inspect.signature(creator).parameters
        limit = self.max_episode_length or spec.max_episode_steps
        if limit and "max_episode_steps" in parameters:
            arguments["max_episode_steps"] = limit
        if isinstance(creator, type) and issubclass(creator, MujocoTask):
            arguments.pop("render_mode", None)  # it can always draw
        with self.explaining(creator):
            env = creator(num_envs=size, **arguments)
        if isinstance(base := getattr(env, "unwrapped", None), MujocoTask) and limit:
            base.max_episode_steps = limit
        elif limit and "max_episode_steps" not in parameters and isinstance(env, VectorEnv):
            return _TimeLimit(env, limit, self.id)
        return env

    def open(self, wanted: int, actions: ActionCodec | None) -> ResumableCopies:
        """Of which the first `wanted` copies play. Without `actions` they take the environment's
        own, and show every part of the observation unstacked."""
        self.prepare()
        size = wanted if self.takes_any_size and not any(self.carried or ()) else self.n_envs
        env = self._checked(self.create_vector(size), size)
        for index, wrapper in enumerate(self.wrappers):
            env = wrapped(env, wrapper, f"env.wrappers[{index}]", VectorEnv)
        self.profile.normalized |= _hand_over_observations(env)
        self.profile.has_gaps = autoreset_mode(env) in (AutoresetMode.NEXT_STEP, None)
        _meter_rewards(env)
        space = env.single_observation_space
        for setting in ("observation_keys", "critic_keys"):
            with_keys(space, getattr(self, setting), f"env.{setting}")
        copies = Copies(
            env,
            with_keys(space, self.used_keys) if actions else _without_text(space),
            actions or ActionCodec(env.single_action_space, None),
            frames=self.frame_stack if actions else 1,
            time_limit=next((x.limit for x in layers(env) if isinstance(x, _TimeLimit)), None),
        )
        return ResumableCopies(copies, self.profile)

    def _checked(self, env: Any, size: int) -> VectorEnv:
        if not isinstance(env, VectorEnv):
            raise InputError(
                f"{self.id} takes num_envs, so it must give a gymnasium.vector.VectorEnv, and not "
                f"a {type(env).__name__}."
            )
        for name in ("single_observation_space", "single_action_space"):
            computed = hasattr(type(env), name)  # so that an error there is its own
            if not isinstance(getattr(env, name) if computed else vars(env).get(name), gym.Space):
                raise InputError(f"{self.id} has no {name}, the Gymnasium space of one copy.")
        if (count := getattr(env, "num_envs", None)) != size:
            raise InputError(
                f"{self.id} was asked for {size} copies, and its num_envs is {count}. Have it set "
                "self.num_envs to that argument, which is sampler.n_envs."
            )
        return env

    def _for_eval(self, wanted: int, actions: ActionCodec | None, told: float) -> ResumableCopies:
        resumable = self.open(wanted, actions)
        resumable.for_evaluation(self.carried[0] if self.carried else None, told)
        if isinstance(base := resumable.copies.env.unwrapped, MujocoTask):
            base.moving = np.arange(base.num_envs) < wanted
        return resumable

    def make_vector(self, size: int, spaces: Spaces, threads: int | None = None) -> VectorRows:
        if self.carried is None and size == self.n_envs:
            return VectorRows(self.open(size, spaces.action), spaces, size)
        return VectorRows(self._for_eval(size, spaces.action, 1.0), spaces, size)

    def make(self) -> Env:
        return self.make_for_eval()

    def make_for_eval(self, index: int = 0, progress: float = 1.0) -> Env:
        resumable = self._for_eval(1, None, progress)
        env: Env = FirstCopy(resumable)
        env = Masks(env) if resumable.copies.actions.categories else env
        return wrapped(env, self._stacked, "env.frame_stack") if self.frame_stack > 1 else env


def specialised(env: EnvFactory) -> EnvFactory:
    """`env=gym` takes a vector environment too."""
    if type(env) is not EnvFactory:
        return env
    spec = env.find()
    if spec.entry_point is not None:
        try:
            creator = _creator(spec)
        except gym.error.DependencyNotInstalled:  # which making it reports
            return env
        if isinstance(creator, type):
            is_vector = issubclass(creator, VectorEnv)
        else:
            is_vector = "num_envs" in inspect.signature(creator).parameters
        if not is_vector:
            return env
    return VectorFactory(**{field.name: getattr(env, field.name) for field in fields(env)})


def _creator(spec: EnvSpec) -> Callable[..., Any]:
    entry: Any = spec.entry_point or spec.vector_entry_point
    return load_env_creator(entry) if isinstance(entry, str) else entry


def _without_text(space: gym.Space[Any]) -> gym.Space[Any]:
    """Or any other part of a Dict that has no fixed shape."""
    if not isinstance(space, gym.spaces.Dict):
        return space
    kept = {}
    for key, part in space.items():
        with suppress(InputError):
            list(subspaces(part, "observation"))
            kept[key] = part
    return gym.spaces.Dict(kept) if kept else space


class _TimeLimit(VectorWrapper):
    """Only marks the limit. `Copies` counts the steps."""

    def __init__(self, env: VectorEnv, limit: int, name: str) -> None:
        if autoreset_mode(env) != AutoresetMode.DISABLED:
            env.close()
            raise InputError(
                f"{name} resets its own copies, so rlrun cannot cut their episodes at {limit} "
                "steps. Give its constructor a max_episode_steps argument, or drop the limit."
            )
        super().__init__(env)
        self.limit = limit


def _hand_over_observations(env: VectorEnv) -> bool:
    """Leave the work of `NormalizeObservation` to the policy, so that an export holds it."""
    for layer in layers(env):
        if type(layer) is wrappers.NormalizeObservation and layer.update_running_mean:
            vars(layer)["observations"] = as_float32
            return True
        if not isinstance(layer, _SCALE_FREE):
            break
    return False


def _meter_rewards(env: VectorEnv) -> None:
    """Learning still sees what `NormalizeReward` gives. The logs get what it was given."""
    for scaler in [x for x in layers(env) if isinstance(x, wrappers.NormalizeReward)][-1:]:
        scaler.env = _RawRewards(scaler.env)


class _RawRewards(VectorWrapper):
    def step(self, actions: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        return observation, reward, terminated, truncated, {**info, RAW_REWARD: np.array(reward)}


def changes_what_is_seen(layer: Any) -> bool:
    """Whether a layer of a vector environment stands between it and an exported policy."""
    own = (_TimeLimit, _RawRewards, wrappers.NormalizeReward, wrappers.RecordEpisodeStatistics)
    if not isinstance(layer, VectorWrapper) or vars(layer).get("observations") is as_float32:
        return False
    return not isinstance(layer, (*own, gym.vector.VectorRewardWrapper))
