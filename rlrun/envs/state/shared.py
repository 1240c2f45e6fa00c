"""What two instances of an environment both reach: a class's attributes, or a global variable."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from rlrun.envs.state.env_state import EnvState, Key
from rlrun.envs.state.watchers import WHOLE, Bulk, Contents, is_generator, same


class Common:
    def __init__(self, one: EnvState, other: EnvState) -> None:
        survey = one.survey
        paths = [
            path
            for path in survey.parts
            if path in survey.shared or id(survey.objects[path]) in other.survey.paths
        ]
        objects = {path: survey.objects[path] for path in paths}
        self._spaces = [value for value in objects.values() if isinstance(value, gym.Space)]
        self._generators = [value for value in objects.values() if is_generator(value)]
        self._parts = {
            path: survey.parts[path]
            for path, value in objects.items()
            if not (is_generator(value) or isinstance(value, gym.Space))
            if not isinstance(survey.parts[path], Bulk)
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
    def sparing_what_is_no_world(self) -> Iterator[None]:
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
