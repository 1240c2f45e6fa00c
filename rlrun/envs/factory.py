"""The `env` section of a config: a picklable recipe for environments."""

import functools
import importlib.util
import inspect
import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated, Any

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.registration import load_env_creator
from pydantic import Field, PositiveFloat, PositiveInt

from rlrun.envs.actions import ActionCodec
from rlrun.envs.batched.group import BatchedEnvs
from rlrun.envs.batched.tasks import TASKS
from rlrun.envs.group import EnvGroup
from rlrun.envs.locate import OLD_API, find_spec
from rlrun.envs.observations import ObservationCodec
from rlrun.envs.serial import SerialEnvs
from rlrun.envs.spaces import Spaces
from rlrun.envs.wrappers import FrameSkip
from rlrun.errors import InputError, RunError, suggest

log = logging.getLogger(__name__)

Env = gym.Env[Any, Any]
_NOT_BATCHED = {"xml_file", "render_mode"}  # arguments that only Gymnasium's own classes cover


@dataclass(kw_only=True)
class EnvFactory:
    """A suite whose environments need more than an id overrides `make_base`."""

    id: str
    kwargs: dict[str, Any]
    max_episode_length: PositiveInt | None
    frame_skip: Annotated[int, Field(ge=1, le=1000)]
    frame_stickiness: Annotated[float, Field(ge=0, lt=1)]
    frame_stack: Annotated[int, Field(ge=1, le=1000)]
    wrappers: list[Callable[[Env], Env]]
    observation_keys: list[str] | None
    action_scale: PositiveFloat | None
    batched: bool
    replay_on_resume: bool

    def make(self) -> Env:
        """One Gymnasium environment, with all its wrappers."""
        mujoco.set_mju_user_warning(_log_mujoco_warning)
        env = self.make_base()
        if self.frame_skip > 1 or self.frame_stickiness:
            env = FrameSkip(env, self.frame_skip, self.frame_stickiness)
        for index, wrap in enumerate(self.wrappers):
            try:
                env = wrap(env)
            except (TypeError, ValueError, AssertionError) as error:
                raise InputError(f"env.wrappers[{index}] cannot be applied: {error}") from None
        if self.frame_stack > 1:
            env = gym.wrappers.FrameStackObservation(env, self.frame_stack)
        return env

    def make_base(self) -> Env:
        """The environment under rlrun's and the user's wrappers, with its time limit."""
        spec = find_spec(self.id)
        limit = self.max_episode_length and self.max_episode_length * self.frame_skip
        try:
            entry = spec.entry_point
            creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
            if isinstance(creator, type) and not issubclass(creator, gym.Env):
                raise InputError(f"{self.id} is not a gymnasium.Env. {OLD_API}")
            return gym.make(spec, limit, disable_env_checker=True, **self.kwargs)
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{self.id} needs a package that is missing: {error}") from None
        except TypeError as error:
            raise self._argument_error(creator, error) or error from error.__cause__

    def _argument_error(self, creator: Callable[..., Any], error: TypeError) -> InputError | None:
        names = [name for name in inspect.signature(creator).parameters if name != "kwargs"]
        for key in self.kwargs:
            if f"unexpected keyword argument '{key}'" in str(error):
                hint = suggest(key, names, "env.kwargs.")
                return InputError(f"{self.id} takes no env.kwargs.{key}. {hint}")
        if "required" in str(error) and "__init__" in str(error):
            return InputError(f"{error.__cause__}. Give it as env.kwargs.NAME=VALUE.")
        return None

    def probe(self, *, previous_action: bool) -> Spaces:
        """Take one step in a new environment, to check its API and learn its spaces."""
        with closing(self.make()) as env:
            for name in ("observation_space", "action_space"):
                if not isinstance(getattr(env, name, None), gym.Space):
                    raise InputError(f"{self.id} has no Gymnasium {name}. {OLD_API}")
            action = ActionCodec(env.action_space, self.action_scale)
            observation, masked = self._try(env, action)
            codec = ObservationCodec(
                env.observation_space,
                action,
                keys=self.observation_keys,
                masked=masked,
                previous_action=previous_action,
            )
            try:
                codec.encode(observation, {}, codec.empty())
            except RunError as error:
                raise InputError(str(error)) from None
            return Spaces(codec, action)

    def _try(self, env: Env, action: ActionCodec) -> tuple[Any, bool]:
        """An observation, and whether the environment gives action masks."""
        base = env.unwrapped
        try:
            inspect.signature(base.reset).bind(seed=0, options=None)
        except TypeError:
            raise InputError(f"{self.id}: reset takes no seed or options. {OLD_API}") from None
        # Wrappers unpack what they are given, so the check goes underneath them.
        base.reset = self._checked(base.reset, 2)  # type: ignore[method-assign]
        base.step = self._checked(base.step, 5)  # type: ignore[method-assign]

        _, first_info = env.reset(seed=0)
        row = np.zeros((1, action.size), np.float32)
        if action.categories and (mask := first_info.get("action_mask")) is not None:
            groups = np.split(action.flat_mask(mask), np.cumsum(action.categories)[:-1])
            row[0, action.n_continuous :] = [allowed.argmax() for allowed in groups]
        observation, *_, info = env.step(action.decode(row)[0])
        return observation, bool(action.categories) and "action_mask" in {*first_info, *info}

    def _checked(self, method: Callable[..., Any], count: int) -> Callable[..., Any]:
        @functools.wraps(method)
        def checked(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            sized = isinstance(result, tuple | list) and len(result) == count
            if not sized or not hasattr(result[-1], "items"):
                raise InputError(
                    f"{self.id}: {method.__name__} must return {count} values, the last a dict. "
                    + OLD_API
                )
            return result

        return checked

    def group(self, size: int, spaces: Spaces) -> EnvGroup:
        """`size` environments, on the fast path if it covers them."""
        env = self.make()
        if self._can_batch(env):
            assert env.spec
            return BatchedEnvs(env, TASKS[env.spec.id], size, spaces)
        return SerialEnvs([env, *(self.make() for _ in range(size - 1))], spaces)

    def _can_batch(self, env: Env) -> bool:
        plain = self.frame_skip == self.frame_stack == 1
        plain = plain and not (self.frame_stickiness or self.wrappers)
        known = type(env.unwrapped).__module__.startswith("gymnasium.envs.mujoco")
        if not (self.batched and plain and known and env.spec and env.spec.id in TASKS):
            return False
        return not _NOT_BATCHED & self.kwargs.keys() and _mujoco_has_batch()


@functools.cache
def _mujoco_has_batch() -> bool:
    if importlib.util.find_spec("mujoco.batch"):
        return True
    log.info(
        "MuJoCo %s has no mujoco.batch, so environments step through Gymnasium. "
        "MuJoCo 3.17 or later is faster.",
        mujoco.__version__,
    )
    return False


@functools.lru_cache(maxsize=100)
def _log_mujoco_warning(message: str) -> None:
    """Left alone, MuJoCo writes warnings to a file in the working directory."""
    if "settotalmass" not in message:  # about Gymnasium's own model; users can do nothing
        log.warning("MuJoCo: %s", message)
