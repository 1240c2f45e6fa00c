"""The `env` section of a config: a picklable recipe for environments."""

import functools
import inspect
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import gymnasium as gym
import mujoco
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from rlrun.envs.arguments import with_dataclasses
from rlrun.envs.checks import OLD_API, AsDeclared, Checked, check_first_calls, check_spaces
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.locate import find_spec
from rlrun.envs.masks import Masks, mask_source
from rlrun.envs.mujoco.separate import SeparateCopies
from rlrun.envs.mujoco.task import mujoco_has_batch
from rlrun.envs.mujoco.tasks import TASKS
from rlrun.envs.normalizing import hand_over_observations, with_raw_rewards
from rlrun.envs.profile import EnvProfile, MaskSource
from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.envs.state.replayable import for_evaluation
from rlrun.envs.tasks.family import Tasked, tasked_of, with_tasks
from rlrun.envs.tasks.trials import Trials
from rlrun.envs.vector import SerialEnvs, Simulator, SubprocessEnvs, VecEnv
from rlrun.envs.wrappers import Env, FrameSkip, layers, with_own_observations, wrapped
from rlrun.errors import InputError, RunError, suggest
from rlrun.marks import Key
from rlrun.types import State, Task

log = logging.getLogger(__name__)

_NOT_BATCHED = {"xml_file", "render_mode"}  # arguments that only Gymnasium's own classes cover
_BOOKKEEPING = (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, Checked, Tasked)
_OTHER_KINDS = (
    "A vector environment must take num_envs, and a PettingZoo game needs env=pettingzoo."
)
_STOCK = (
    *("gymnasium.envs.", "rlrun.envs.", "ale_py.", "bsuite.", "gymnasium_robotics."),
    *("minigrid.", "shimmy."),
)


@dataclass(kw_only=True)
class EnvFactory:
    """A suite overrides `find`, or `make_base` if its environments need more than a spec."""

    id: Annotated[str, Key.PATH, Key.CODE_WITH_COLON]
    kwargs: Annotated[dict[str, Any], Key.TEST_CONDITION]
    max_episode_length: Annotated[PositiveInt | None, Key.TEST_CONDITION]
    frame_skip: Annotated[int, Field(ge=1, le=1000)]
    frame_stickiness: Annotated[float, Field(ge=0, lt=1)]
    frame_stack: Annotated[int, Field(ge=1, le=1000), Key.ARCHITECTURE, Key.LEARNER_SIDE]
    wrappers: Annotated[list[Callable[[Env], Env]], Key.CODE]
    trial_episodes: Annotated[int, Field(ge=1, le=100_000)] | None
    observation_keys: Annotated[list[str] | None, Key.LEARNER_SIDE]
    critic_keys: Annotated[list[str] | None, Key.LEARNER_SIDE]
    global_state: Annotated[bool, Key.LEARNER_SIDE]
    action_scale: Annotated[PositiveFloat | None, Key.ARCHITECTURE, Key.LEARNER_SIDE]
    batched: Annotated[bool, Key.LEARNER_SIDE]
    replay_on_resume: Annotated[bool, Key.ADJUSTABLE, Key.LEARNER_SIDE]
    n_envs: int = 1  # that the run has side by side
    kept_keys: Sequence[str] = ()  # of the observation, that the algorithm needs in its rows
    test_tasks: bool = False  # see `testing`
    profile: EnvProfile = field(default_factory=EnvProfile)
    # For playing beside or after training: what each of its environments had come to.
    carried: Sequence[State | None] | None = None
    specs: Mapping[str, EnvSpec] = field(default_factory=dict)  # see `portable`

    batchable = True  # false in a suite whose `id` alone does not say what it makes
    is_vector = False  # whether one instance holds all the run's environments
    has_agents = False  # whether it is a game of several

    def make(self) -> Env:
        """One Gymnasium environment, with all its wrappers. A family draws its own tasks."""
        self.prepare()
        return with_tasks(self.make_wrapped(), test=self.test_tasks)

    def prepare(self) -> None:
        """Before anything is made, in each process."""
        mujoco.set_mju_user_warning(_log_mujoco_warning)
        self._register_specs()

    def make_for_eval(self, index: int = 0, progress: float = 1.0) -> Env:
        """One that begins where training has left its own, and that changes nothing for those."""
        env, carried = self.make(), self.carried and self.carried[index % len(self.carried)]
        return for_evaluation(env, self.profile, carried or None, progress)

    def make_wrapped(self) -> Env:
        env = self.make_base()
        if self.max_episode_length:
            env = gym.wrappers.TimeLimit(env, self.max_episode_length)
        if self.wrappers or self.frame_stack > 1:
            env = with_own_observations(env)
        for index, wrapper in enumerate(self.wrappers):
            env = wrapped(env, wrapper, f"env.wrappers[{index}]")
        if self.profile.saves != "nothing":
            env = self._adapted(Checked(env) if self.wrappers else env)
        return wrapped(env, self._stacked, "env.frame_stack") if self.frame_stack > 1 else env

    def _adapted(self, env: Env) -> Env:
        if not self.profile.adapts:
            return env
        self.profile.normalized |= hand_over_observations(env)
        continuous = (
            isinstance(space := env.action_space, gym.spaces.Box) and space.dtype.kind == "f"
        )
        return with_raw_rewards(env if continuous else Masks(env))

    def is_stock(self) -> bool:
        """Whether it is Gymnasium's, rlrun's or a suite's, and so known to need no trial."""
        spec = self.find()
        entry = spec.entry_point
        module = entry if isinstance(entry, str) else getattr(entry, "func", entry).__module__
        subclassed = not type(self).__module__.startswith("rlrun.")
        extended = self.wrappers or spec.additional_wrappers or subclassed
        return not extended and module.startswith(_STOCK)

    def sources(self) -> Sequence[Any]:
        """Whatever has an `id` that workers must be able to find."""
        return [self]

    def portable(self) -> Self:
        """For a process that never ran the user's script, which may have registered its ids."""
        specs = dict(self.specs)
        for name in {source.id for source in self.sources()} - specs.keys():
            if name.rpartition(":")[0] in ("", "__main__"):
                with suppress(InputError):  # a suite may have ids of its own
                    specs[name] = find_spec(name)
        return replace(self, specs=specs)

    def _register_specs(self) -> None:
        """Where the suites look too."""
        gym.registry.update({spec.id: spec for spec in self.specs.values()})

    def testing(self) -> Self:
        """The same environments, drawing a family's test tasks in place of its training tasks."""
        return replace(self, test_tasks=True)

    @property
    def has_tasks(self) -> bool:
        with closing(self.make()) as env:
            return tasked_of(env) is not None

    def require_tasks(self, user: str) -> None:
        if not self.has_tasks:
            raise InputError(
                f"{user} needs a task family, and {self.id} has only one task. Use env=bandit, "
                "env=half_cheetah_dir, env=half_cheetah_vel, env=point with env.kwargs.goal=null, "
                "or env=metaworld; or give your environment draw_task(rng, test) and "
                "set_task(task)."
            )

    def draw_tasks(self, rng: np.random.Generator, count: int) -> list[Task]:
        with closing(self.make()) as env:
            tasked, start = tasked_of(env), int(rng.integers(2**31))
            assert tasked
            return [tasked.draw(rng, start + i) for i in range(count)]

    def make_base(self) -> Env:
        """The environment with its frames skipped, under `max_episode_length` and `wrappers`."""
        env = self.create(self.find(), self.kwargs)
        if self.frame_skip > 1 or self.frame_stickiness:
            return FrameSkip(env, self.frame_skip, self.frame_stickiness)
        return env

    def find(self) -> EnvSpec:
        return self.specs.get(self.id) or find_spec(self.id)

    def create(self, spec: EnvSpec, arguments: dict[str, Any]) -> Env:
        """The bare environment. It keeps its own time limit, unless the run sets another."""
        entry = spec.entry_point
        try:
            creator: Any = load_env_creator(entry) if isinstance(entry, str) else entry
            if isinstance(creator, type) and not issubclass(creator, gym.Env):
                raise InputError(f"{self.id} is not a gymnasium.Env. {OLD_API} {_OTHER_KINDS}")
            limit = -1 if self.max_episode_length else None
            spec = replace(
                spec, kwargs=spec.kwargs | with_dataclasses(creator, arguments, spec.kwargs)
            )
            with self.explaining(creator):
                env = gym.make(spec, limit, disable_env_checker=True)
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"{self.id} needs a package that is missing: {error}") from None
        check_spaces(env, self.id)
        return env if self.profile.saves == "nothing" else Checked(env)

    @contextmanager
    def explaining(self, creator: Callable[..., Any]) -> Iterator[None]:
        """Turn a failure of `creator` that is the fault of `env.kwargs` into bad input."""
        try:
            yield
        except (TypeError, ValueError, LookupError, AssertionError, OSError, RuntimeError) as error:
            if not isinstance(error, InputError) and (message := self._fault(creator, error)):
                raise InputError(message) from None
            raise

    def _fault(self, creator: Callable[..., Any], error: Exception) -> str | None:
        text = str(error).partition(" was raised from the environment creator")[0]
        parameters = inspect.signature(creator).parameters
        names = [name for name, kind in parameters.items() if kind.kind is not kind.VAR_KEYWORD]
        problems = error.errors() if isinstance(error, ValidationError) else []
        for key, value in self.kwargs.items():
            wrong = [problem["msg"] for problem in problems if problem["loc"][:1] == (key,)]
            unexpected = f"unexpected keyword argument '{key}'" in text or not parameters
            if unexpected or (wrong and key not in names):
                return f"{self.id} takes no env.kwargs.{key}. {suggest(key, names, 'env.kwargs.')}"
            if wrong:
                return f"env.kwargs.{key}={value} is not allowed. {wrong[0]}."
        if re.search(r"missing \d+ required", text) and any(f"'{name}'" in text for name in names):
            return f"{self.id}: {text}. Give it as env.kwargs.NAME=VALUE."
        if "must inherit from the gymnasium.Env" in text:
            return f"{self.id} does not give a gymnasium.Env. {OLD_API} {_OTHER_KINDS}"
        if self.kwargs and ":" not in self.id:  # in the user's own code, a traceback says more
            return f"{self.id} cannot be made with env.kwargs {self.kwargs}: {error!r}"
        return None

    @property
    def used_keys(self) -> list[str] | None:
        """Those of a Dict observation that the policy or a critic sees. None for all."""
        if self.observation_keys is None:
            return None
        return list(
            dict.fromkeys([*self.observation_keys, *(self.critic_keys or ()), *self.kept_keys])
        )

    def _stacked(self, env: Env) -> Env:
        space, keys = env.observation_space, self.used_keys
        if keys and isinstance(space, gym.spaces.Dict) and set(keys) <= set(space.keys()):
            env = gym.wrappers.FilterObservation(env, keys)  # the others may be text
        env = env if self.profile.saves == "nothing" else AsDeclared(env)
        return gym.wrappers.FrameStackObservation(env, self.frame_stack)

    def seen_keys(self, env: Env) -> tuple[list[Any] | None, list[Any] | None]:
        """Those of its observation that the policy sees, and those that critics do."""
        return self.observation_keys, self.critic_keys

    def probe(self, *, previous_action: bool) -> Spaces:
        """Its spaces. It takes no step, and a reset only if it has yet to learn of masks."""
        profile = self.profile
        if self.is_stock():
            profile.saves = "nothing"
        if self.global_state and not self.has_agents:
            raise InputError(
                f"MAPPO (env.global_state) needs several agents, as env=pettingzoo has, and "
                f"{self.id} has one. Use algo=ppo, with env.critic_keys if its critic may see more."
            )
        if self.trial_episodes:
            self.require_tasks("RL2 (env.trial_episodes)")
        with GlobalGenerators().borrowed(0), closing(self.make_for_eval(progress=0.0)) as env:
            if tasked := tasked_of(env):
                tasked.check(self.id)
                profile.task_period = tasked.test_period()
            action = ActionCodec(env.action_space, self.action_scale)
            keys, critic_keys = self.seen_keys(env)
            layout = functools.partial(
                ObservationCodec,
                env.observation_space,
                action,
                keys=keys,
                critic_keys=critic_keys,
                kept_keys=self.kept_keys,
                previous_action=previous_action,
                in_trials=bool(self.trial_episodes),
            )
            if profile.masks is None:
                profile.masks = _first_reset(env, layout(masked=bool(action.categories)))
            if self._can_batch(env) and not mujoco_has_batch():
                _say_unbatched()  # here, since workers never probe
            masked = profile.masks != "none" and bool(action.categories)
            return Spaces(layout(masked=masked), action)

    def make_vector(
        self, size: int, spaces: Spaces, threads: int | None = None
    ) -> VecEnv | Simulator:
        """`size` environments, for a collector."""
        return self.make_separate(size, spaces, threads)

    def make_separate(self, size: int, spaces: Spaces, threads: int | None = None) -> VecEnv:
        """On the fast path if it covers them, by default on every core."""
        self._register_specs()
        if self.profile.isolated:
            alone = [functools.partial(self.portable().serial, [i], spaces) for i in range(size)]
            return self.in_trials(SubprocessEnvs(alone, spaces))
        if self._may_batch() and mujoco_has_batch():
            with closing(self.make()) as env:
                if self._can_batch(env):
                    task = TASKS[self.find().id](env, size, threads)
                    return self.in_trials(SeparateCopies(task, spaces, tasked_of(env)))
        return self.in_trials(self.serial(range(size), spaces))

    def serial(self, indices: Iterable[int], spaces: Spaces) -> SerialEnvs:
        if self.carried is None:
            return SerialEnvs([self.make() for _ in indices], spaces, self.profile)
        return self.vector_for_eval([self.make_for_eval(i) for i in indices], spaces)

    def vector_for_eval(self, envs: Sequence[Env], spaces: Spaces) -> SerialEnvs:
        """Of environments from `make_for_eval`, which are never resumed."""
        unsaved = EnvProfile(saves="nothing", resume="fresh", reseed=self.profile.reseed)
        return SerialEnvs(envs, spaces, unsaved)

    def in_trials(self, envs: VecEnv) -> VecEnv:
        """`envs`, with their episodes joined into trials if the run has those."""
        return Trials(envs, self.trial_episodes) if self.trial_episodes else envs

    def _may_batch(self) -> bool:
        """Of another's making, it may differ from the task of its name in any way."""
        plain = self.batched and self.batchable and not _NOT_BATCHED & self.kwargs.keys()
        return plain and self.is_stock() and self.find().id in TASKS

    def _can_batch(self, env: Env) -> bool:
        *wrappers, _ = layers(env)
        return all(type(layer) in _BOOKKEEPING for layer in wrappers) and self._may_batch()


def _first_reset(env: Env, codec: ObservationCodec) -> MaskSource:
    try:
        check_first_calls(env)
        observation, info = env.reset(seed=0)
        codec.encode(observation, info, codec.empty())
    except RunError as error:
        raise InputError(str(error)) from None
    return mask_source(env, info)


@functools.cache
def _say_unbatched() -> None:
    log.info(
        "MuJoCo %s has no mujoco.batch, so environments step through Gymnasium. "
        "MuJoCo 3.17 or later is faster.",
        mujoco.__version__,
    )


@functools.lru_cache(maxsize=100)
def _log_mujoco_warning(message: str) -> None:
    """Left alone, MuJoCo writes warnings to a file in the working directory."""
    if "settotalmass" not in message:  # about Gymnasium's own model; users can do nothing
        log.warning("MuJoCo: %s", message)
