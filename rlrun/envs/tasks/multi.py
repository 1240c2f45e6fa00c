"""`env=multi`: environments with like spaces, joined as the tasks of one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from pydantic import PositiveInt, SkipValidation, TypeAdapter, ValidationError

from rlrun.envs.factory import EnvFactory
from rlrun.envs.locate import suite_of
from rlrun.envs.spaces import Spaces
from rlrun.envs.suites.factories import Bsuite, DmControl, Fetch, MiniGrid, find_game
from rlrun.envs.tasks.family import family_of
from rlrun.envs.wrappers import Env, tell_progress
from rlrun.errors import InputError, suggest
from rlrun.marks import Key
from rlrun.types import Task


@dataclass(kw_only=True)
class Entry:
    """One item of `env.tasks`. What it leaves out comes from the `env` section."""

    id: str
    name: str | None = None
    kwargs: dict[str, Any] = field(default_factory=dict)
    max_episode_length: PositiveInt | None = None
    observation_keys: list[str] | None = None


class _Game(EnvFactory):
    """An Atari game as Gymnasium registers it, without the preprocessing of `env=atari`."""

    def find(self) -> EnvSpec:
        return find_game(self.id)


_FACTORIES: dict[str | None, type[EnvFactory]] = {
    "atari": _Game,
    "bsuite": Bsuite,
    "dm_control": DmControl,
    "fetch": Fetch,
    "minigrid": MiniGrid,
}


@dataclass(kw_only=True)
class Multi(EnvFactory):
    """The other keys of the section shape each member, and the one-hot comes after them all."""

    id: Literal["multi"]
    # Unchecked by pydantic, since `_entry` has the plainer messages.
    tasks: Annotated[list[Annotated[Entry, SkipValidation]], Key.CODE_WITH_COLON]
    order: Literal["round_robin", "uniform"]
    one_hot: bool

    batchable = False  # a batch has one model

    def __post_init__(self) -> None:
        if not self.tasks:
            raise InputError("env.tasks is empty. List the environments, as in env.tasks=[A,B].")
        self.tasks = [_entry(item, f"env.tasks.{i}") for i, item in enumerate(self.tasks)]
        for entry in self.tasks:
            entry.observation_keys = entry.observation_keys or self.observation_keys
        self.observation_keys = None  # the members apply them, as the one-hot has no key
        _name_apart(self.tasks)

    def sources(self) -> Sequence[Entry]:
        return self.tasks

    def make_wrapped(self) -> Env:
        members = {}
        for entry, env in self._each(lambda member: member.make_wrapped()):
            if entry.observation_keys:
                env = gym.wrappers.FilterObservation(env, entry.observation_keys)
            members[str(entry.name)] = env
        env = Switch(members, round_robin=self.order == "round_robin")
        return OneHot(env, len(members)) if self.one_hot else env

    def _each(self, call: Callable[[EnvFactory], Any]) -> Iterator[tuple[Entry, Any]]:
        """A member's errors speak of `env.id` and `env.kwargs`, which are not where it is set."""
        for index, entry in enumerate(self.tasks):
            try:
                yield entry, call(self._member(entry))
            except InputError as error:
                message = re.sub(r"(env=\w+ )?env\.id(=|: )", "", str(error))
                message = re.sub(r"env\.(?=kwargs)", "", message)
                raise InputError(f"env.tasks.{index} ({entry.name}): {message}") from None

    def _member(self, entry: Entry) -> EnvFactory:
        shared = {key.name: getattr(self, key.name) for key in fields(EnvFactory)}
        own: dict[str, Any] = {
            "id": entry.id,
            "kwargs": self.kwargs | entry.kwargs,
            "max_episode_length": entry.max_episode_length or self.max_episode_length,
            "observation_keys": entry.observation_keys,
            "trial_episodes": None,
            "batched": False,
        }
        return _FACTORIES.get(suite_of(entry.id), EnvFactory)(**shared | own)

    def probe(self, *, previous_action: bool) -> Spaces:
        def probe(member: EnvFactory) -> Spaces:
            return replace(member, profile=replace(self.profile)).probe(previous_action=False)

        found = []
        for entry, spaces in self._each(probe) if self.profile.masks is None else ():
            found.append(spaces)
            if unlike := _difference(found[0], spaces):
                part, first, this = unlike
                raise InputError(
                    f"env.tasks must have like spaces, but {self.tasks[0].name} and {entry.name} "
                    f"differ in their {part}: {first} and {this}. Leave one out, or make them "
                    "alike with its kwargs or with env.wrappers."
                )
        return super().probe(previous_action=previous_action)

    def is_stock(self) -> bool:
        return all(stock for _, stock in self._each(lambda member: member.is_stock()))


def _entry(item: Any, key: str) -> Entry:
    if isinstance(item, Entry):
        return replace(item)
    given = {"id": item} if isinstance(item, str) else item
    names = [known.name for known in fields(Entry)]
    if not isinstance(given, dict) or "id" not in given:
        raise InputError(f"{key} must be an id, or a mapping such as {{id:ID,kwargs:{{g:9.8}}}}.")
    for name in [str(name) for name in given if name not in names]:
        raise InputError(f"There is no key {key}.{name}. {suggest(name, names)}")
    try:
        return TypeAdapter(Entry).validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{key}.{fault['loc'][0]} is not allowed. {fault['msg']}.") from None


def _name_apart(entries: list[Entry]) -> None:
    """A member without a name takes its id's, and its place in the list if others share that."""
    stems = [re.sub(r"^.*:|^(ALE|dm_control|rlrun)/|-v\d+$", "", entry.id) for entry in entries]
    wanted = [entry.name or stem for entry, stem in zip(entries, stems, strict=True)]
    for index, (entry, name) in enumerate(zip(entries, wanted, strict=True)):
        entry.name = entry.name or (name if wanted.count(name) == 1 else f"{name}-{index}")
        if any(earlier.name == entry.name for earlier in entries[:index]):
            raise InputError(f"env.tasks has two named {entry.name}. Give each a name of its own.")


def _difference(first: Spaces, other: Spaces) -> tuple[str, object, object] | None:
    """Actions must be the same, since one scaling serves all. Observations may differ in bounds."""
    if first.action.space != other.action.space:
        return "actions", first.action.space, other.action.space
    if first.observation.masked != other.observation.masked:
        return "use of action masks", first.observation.masked, other.observation.masked
    layouts = [
        (
            codec.images,
            [
                (path, leaf.shape if isinstance(leaf, gym.spaces.Box) else leaf)
                for path, leaf, _ in codec.vectors
            ],
        )
        for codec in (first.observation, other.observation)
    ]
    if layouts[0] != layouts[1]:
        return "observations", first.observation.space, other.observation.space
    return None


class Switch(gym.Wrapper[Any, Any, Any, Any]):
    """Wraps one of `members` at a time.

    A task is a member's index. For a member that is itself a family, it is that and its own task,
    without which each reset draws one.
    """

    def __init__(self, members: Mapping[str, Env], *, round_robin: bool) -> None:
        self._names, self._members = list(members), list(members.values())
        self._families = [family_of(member) for member in self._members]
        self._round_robin, self._index, self._undecided = round_robin, 0, True
        super().__init__(self._members[0])
        self.observation_space = _covering([member.observation_space for member in self._members])

    def draw_task(self, rng: np.random.Generator, test: bool) -> Task:
        return self._task(int(rng.integers(len(self._members))), rng, test)

    def task_in_turn(self, turn: int, rng: np.random.Generator, test: bool) -> Task:
        if self._round_robin or test:  # chance would leave some tasks out of an evaluation
            return self._task(turn % len(self._members), rng, test)
        return self.draw_task(rng, test)

    def _task(self, index: int, rng: np.random.Generator, test: bool) -> Task:
        family = self._families[index]
        return index if family is None else [index, family.draw_task(rng, test)]

    def set_task(self, task: Task) -> None:
        self._index, *own = task if isinstance(task, list | tuple) else [task]
        self.env = self._members[self._index]
        if own and (family := self._families[self._index]):
            family.set_task(*own)
        self._undecided = not own

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        if self._undecided and (family := self._families[self._index]):
            family.set_task(family.draw_task(np.random.default_rng(seed), False))
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._labelled(info)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, self._labelled(info)

    def set_progress(self, fraction: float) -> None:
        for member in self._members:
            if member is not self.env:  # which is told as the layer below
                tell_progress(member, fraction)

    def _labelled(self, info: Mapping[Any, Any]) -> dict[str, Any]:
        """The member's name takes the place of any that it gives its own tasks."""
        others = {key: value for key, value in info.items() if not str(key).startswith("task/")}
        return others | {"task": self._index, f"task/{self._names[self._index]}": True}

    def close(self) -> None:
        for member in self._members:
            member.close()


def _covering(spaces: list[Any]) -> gym.Space[Any]:
    """Boxes may differ in their bounds, and in their precision."""
    if not all(isinstance(space, gym.spaces.Box) for space in spaces):
        return spaces[0]
    low = np.min([space.low for space in spaces], axis=0)
    high = np.max([space.high for space in spaces], axis=0)
    return gym.spaces.Box(low, high, dtype=low.dtype.type)


class OneHot(gym.Wrapper[Any, Any, Any, Any]):
    """Ends each observation with `info["task"]`, one of `count`, as a one-hot vector.

    A vector grows by those values. Any other observation becomes the pair of it and them.
    """

    def __init__(self, env: Env, count: int) -> None:
        super().__init__(env)
        own, code = env.observation_space, gym.spaces.Box(0, 1, (count,), np.float32)
        self._count, self._joins = count, isinstance(own, gym.spaces.Box) and len(own.shape) == 1
        pair = gym.spaces.Tuple((own, code))
        self.observation_space = gym.spaces.flatten_space(pair) if self._joins else pair

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._with_code(observation, info["task"]), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._with_code(observation, info["task"]), reward, terminated, truncated, info

    def _with_code(self, observation: Any, task: int) -> Any:
        code = np.zeros(self._count, np.float32)
        code[task] = 1
        if self._joins:
            return np.append(observation, code).astype(self.observation_space.dtype)
        return observation, code
