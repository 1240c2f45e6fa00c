"""What has changed in an environment since it was made, and what two instances of it share."""

import copy
import io
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.state import watchers
from rlrun.envs.state.graph import ObjectGraph, is_secret, is_stateless, join
from rlrun.envs.state.serialization import Secret, Unsaveable, pack, unpack
from rlrun.envs.state.watchers import (
    ABSENT,
    WHOLE,
    Attributes,
    Contents,
    Sampled,
    is_generator,
    same,
)
from rlrun.envs.wrappers import ENVS, layers
from rlrun.errors import NotRestored
from rlrun.types import State

Key = tuple[str, str]  # the path of a part, and the name of one of its values


class EnvState:
    """Make one before the environment's first reset, and call `settle` after it.

    Values that never change are left to the constructor, so they cost nothing to save. The
    `always` ones are saved regardless. With `deep` false, only `state_dict` speaks for the user.
    """

    def __init__(self, env: Any, *, deep: bool, always: Collection[Key] = ()) -> None:
        self._env, self.deep = env, deep
        self.graph = ObjectGraph(env, deep=deep)
        self.always = list(always)
        self.settled = False

    @property
    def envs(self) -> dict[str, Any]:
        """With those that it holds as members or attributes."""
        return {p: env for p, env in self.graph.objects.items() if isinstance(env, ENVS)}

    def settle(self) -> None:
        """Leave to the first reset what it set up: a simulator, a table, a port or a flag.

        In another process it makes its own, and a restored one would be stale.
        """
        graph = self.graph
        graph.adopt(ObjectGraph(self._env, deep=self.deep))
        for path, name in self._changed():
            if isinstance(part := graph.parts[path], Attributes):
                value = part.read(name)
                if type(value) in (bool, int, str) and path not in graph.shared:
                    part.first[name] = value
        self.settled = True

    def save(self) -> State:
        """`left` lists the values that could not be saved. Loading leaves them as it finds them."""
        found = self.graph.parts
        keys = [key for key in self.always if key[0] in found]
        if not self.settled:  # all that the first reset may draw from, and nothing large
            keys = [key for key in keys if not isinstance(found[key[0]], Sampled)]
            shared = (path for path in found if path in self.graph.shared)
            keys += [(p, WHOLE) for p in shared if watchers.is_generator(self.graph.objects[p])]
        keys += self._changed()
        values = {(path, name): found[path].read(name) for path, name in keys}
        left, lost = [key for key, value in values.items() if self._is_private(key[1], value)], []
        try:
            data = self._pack(values, left)
        except Unsaveable:
            for key in [key for key in values if key not in left]:
                try:
                    pack(values[key], self.graph)
                except Unsaveable as cause:
                    left.append(key)
                    lost += [key] * (not isinstance(cause, Secret))
            data = self._pack(values, left)
        return {
            "values": np.frombuffer(data, np.uint8),
            "left": left,
            "lost": [join(*key) for key in lost],
            "state_dicts": dict(self._state_dicts()) if self.settled else {},
        }

    def load(self, state: State, *, only_shared: bool = False, generators: bool = True) -> None:
        graph, render_mode = self.graph, self._env.unwrapped.render_mode
        try:
            values = unpack(state["values"].tobytes(), graph)
        except KeyError as missing:
            raise NotRestored(
                f"it no longer has {missing}, and so all that it had saved is lost"
            ) from None
        paths = {
            path
            for path in graph.parts
            if path in graph.shared or not only_shared
            if generators or not watchers.is_generator(graph.objects[path])
        }
        given, arguments = {*values, *state["left"]}, state.get("given", ())
        self._revert([key for key in self._changed() if key[0] in paths and key not in given])
        for (path, name), value in values.items():
            if path in paths and str(name).lstrip("_") not in arguments:
                graph.parts[path].write(name, value)
        for path, own in state["state_dicts"].items():
            if not only_shared and hasattr(env := graph.objects.get(path), "load_state_dict"):
                env.load_state_dict(copy.deepcopy(own))  # type: ignore[union-attr]
        if self._env.unwrapped.render_mode != render_mode:  # rebuilt in training, unwatched
            self._env.unwrapped.render_mode = render_mode

    def close(self) -> None:
        """Close the environment, and take back what it did to anything that others may share."""
        self._revert([key for key in self._changed() if key[0] in self.graph.shared])
        try:
            self._env.close()
        finally:
            mine = self.graph.shared | self.envs.keys()
            self._revert([key for key in self._changed() if key[0] not in mine])

    def changes(self) -> dict[str, bytes | int]:
        """By their names, in a form to compare. What cannot be saved has only its length."""
        found: dict[str, bytes | int] = {}
        for path, name in self._changed():
            value = self.graph.parts[path].read(name)
            try:
                found[join(path, name)] = pack(value, self.graph)
            except Unsaveable:
                if isinstance(value, watchers.CONTAINERS):
                    found[join(path, name)] = len(value)
        return found

    def digests(self) -> dict[Key, int]:
        """Of the real numbers, arrays and generators, any of which a constructor may have drawn."""
        found = {}
        for path, part in self.graph.parts.items():
            for name, value in part.first.items():
                items = value if name == WHOLE and isinstance(value, list) else ()
                drawn = name == WHOLE or isinstance(value, float | np.number | tuple)
                if drawn and not any(isinstance(item, str) for item in items[1::2] or items):
                    with suppress(Unsaveable):
                        found[path, name] = zlib.crc32(pack(value, self.graph))
        return found

    def checksums(self) -> dict[Key, int]:
        """Of all that is too large to compare at each save."""
        large = self.graph.parts.items()
        return {(path, WHOLE): part.checksum() for path, part in large if isinstance(part, Sampled)}

    def large_arrays(self, length: int) -> list[Key]:
        """Those that are too large to compare at each save, and have an axis of this length."""
        large = (path for path, part in self.graph.parts.items() if isinstance(part, Sampled))
        objects = self.graph.objects
        return [(path, WHOLE) for path in large if length in getattr(objects[path], "shape", ())]

    def iterators(self) -> list[str]:
        """Those that have lasted since the first reset. A pipe or a socket has no place to keep."""
        held, graph = ObjectGraph(self._env, deep=True), self.graph
        return [
            path
            for path in graph.opaque
            if isinstance(value := graph.objects[path], Iterator) and id(value) in held.paths
            if not isinstance(value, io.IOBase) or (not value.closed and value.seekable())
        ]

    def code_left_out(self, state: State) -> dict[Key, Any]:
        """The environments and functions that `state` lacks, so that this instance has its own."""
        found = {}
        for path, name in [] if state["state_dicts"] else state["left"]:
            if part := self.graph.parts.get(path):
                own = part.read(name)
                if isinstance(own, ENVS) or callable(own):
                    found[path, name] = own
        return found

    def _changed(self) -> list[Key]:
        return [(path, name) for path, part in self.graph.parts.items() for name in part.changed()]

    def _revert(self, keys: list[Key]) -> None:
        for path, name in keys:
            if not isinstance(part := self.graph.parts[path], Sampled):
                part.write(name, part.first.get(name, ABSENT))

    def _is_private(self, name: str, value: Any) -> bool:
        if isinstance(value, str):
            return is_secret(name, value)
        unknown = type(value) not in watchers.SCALARS and id(value) not in self.graph.paths
        return unknown and is_stateless(value) and not callable(value)

    def _pack(self, values: dict[Key, Any], left: list[Key]) -> bytes:
        return pack({key: value for key, value in values.items() if key not in left}, self.graph)

    def _state_dicts(self) -> Iterator[tuple[str, State]]:
        active = [*layers(self._env)]
        for path, env in self.envs.items():
            if hasattr(type(env), "state_dict") and hasattr(type(env), "load_state_dict"):
                try:
                    yield path, copy.deepcopy(env.state_dict())
                except AttributeError:
                    if env in active:  # any other may be a task that has yet to be reset
                        raise


class SharedState:
    def __init__(self, one: EnvState, other: EnvState) -> None:
        graph = one.graph
        paths = [
            path
            for path in graph.parts
            if path in graph.shared or id(graph.objects[path]) in other.graph.paths
        ]
        objects = {path: graph.objects[path] for path in paths}
        self._spaces = [value for value in objects.values() if isinstance(value, gym.Space)]
        self._generators = [value for value in objects.values() if is_generator(value)]
        self._parts = {
            path: graph.parts[path]
            for path, value in objects.items()
            if not (is_generator(value) or isinstance(value, gym.Space))
            if not isinstance(graph.parts[path], Sampled)
        }
        self._seen: dict[Key, Any] = {}
        self.overwritten: set[Key] = set()  # as a world is. A count, a log or a cache only grows

    def look(self) -> None:
        changed = ((path, name) for path, part in self._parts.items() for name in part.changed())
        for key in {*changed, *self._seen}:
            now = self._parts[key[0]].read(key[1])
            if not _has_grown(self._seen.get(key, now), now):
                self.overwritten.add(key)
            self._seen[key] = now

    @contextmanager
    def keeping_generators_and_counts(self) -> Iterator[None]:
        """Put back their random generators and counts, which they share on purpose."""
        of_spaces = [space.np_random for space in self._spaces]
        generators = [Contents(generator) for generator in (*self._generators, *of_spaces)]
        counts = {key: self._parts[key[0]].read(key[1]) for key in self._seen}
        yield
        for space, generator in zip(self._spaces, of_spaces, strict=True):
            space._np_random = generator  # seeding a space replaces it
        for part in generators:
            part.write(WHOLE, part.first[WHOLE])
        for path, name in counts.keys() - self.overwritten:
            self._parts[path].write(name, counts[path, name])


def _has_grown(before: Any, now: Any) -> bool:
    if isinstance(before, list) and isinstance(now, list):
        return len(before) <= len(now) and all(map(_has_grown, before, now))
    if isinstance(before, np.ndarray):
        return np.array_equal(before, now)
    return same(before, now) or (type(before) is type(now) is int and before < now)
