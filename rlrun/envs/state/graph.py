"""Finding the objects that an environment holds, and giving each a path that any instance shares.

It follows attributes, items and closures, and the classes and global variables that the
environment's own code uses. It stops at what is not plain data, such as a simulator or a socket.
"""

import builtins
import dis
import functools
import io
import logging
import re
import socket
import subprocess
import sys
import threading
import types
from collections import deque
from collections.abc import Iterable, Iterator
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from multiprocessing.connection import Connection
from pathlib import Path, PurePath
from typing import Any, Generic

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.state import watchers
from rlrun.envs.state.watchers import (
    CONTAINERS,
    LARGE,
    SCALARS,
    Attributes,
    Contents,
    Sampled,
    Watcher,
)
from rlrun.envs.wrappers import ENVS, WRAPPERS, layers
from rlrun.secrets import known_secrets, names_a_secret
from rlrun.source import is_installed

MOST_OBJECTS = 50_000  # any more count as not plain
_SHORTEST_SECRET = 8  # characters; a board game may have a `token` too

VALUES = (
    *(np.generic, np.dtype, Enum, range, slice, frozenset, Decimal, Fraction),
    *(PurePath, date, time, timedelta),
)
_LOCK = type(threading.Lock())
_STATELESS = (
    *(types.BuiltinFunctionType, types.FunctionType, types.ModuleType, type, np.ufunc),
    *(types.GetSetDescriptorType, types.MemberDescriptorType, types.MappingProxyType),
    *(logging.Logger, re.Pattern, EnvSpec, _LOCK),
)
# An object that holds one of these has a counterpart elsewhere, and cannot go back in time alone.
_LINES = (socket.socket, subprocess.Popen, Connection, threading.Thread)
_FRAMEWORKS = ("gymnasium", "rlrun")
_NAMED = (type, types.ModuleType)
_IN_C, _IMMUTABLE_TYPE = (types.BuiltinFunctionType, types.WrapperDescriptorType), 1 << 8

Found = Iterable[tuple[str, Any]]  # objects, with their paths. An instance's class has none


class ObjectGraph:
    """With `deep` false it leaves out the user's own attributes, and keeps to Gymnasium's."""

    def __init__(self, env: Any, *, deep: bool) -> None:
        self._deep = deep
        self._packages = {_package(type(layer)) for layer in layers(env)} - set(_FRAMEWORKS)
        self.objects: dict[str, Any] = {}
        self.paths: dict[int, str] = {}  # by the objects' identities
        self.parts: dict[str, Watcher] = {}
        self.shared: set[str] = set()  # the paths that other instances reach too
        self.opaque: list[str] = []
        self.secrets = {text for text in known_secrets() if len(text) >= _SHORTEST_SECRET}
        self.arrays: dict[int, str] = {}  # by the identities of those that own their memory
        self._queue = deque((type(layer).__name__, layer, False) for layer in [*layers(env)][::-1])
        self._below: dict[str, list[tuple[str, Any]]] = {}
        while self._queue:
            self._visit(*self._queue.popleft())

    def add(self, path: str, value: Any) -> str:
        """Returns the path, made unique."""
        while path in self.objects:
            path += "'"
        self.objects[path], self.paths[id(value)] = value, path
        if isinstance(value, np.ndarray) and value.flags.forc:
            self.arrays.setdefault(id(owner_of(value)), path)
        return path

    def adopt(self, later: "ObjectGraph") -> None:
        """Take in what has since been made that is large or opaque, with the objects around it."""
        new = {path for path, value in later.objects.items() if id(value) not in self.paths}
        below = {path: later._new_below(path, new) for path in new}
        above: dict[str, list[str]] = {path: [] for path in new}
        for path, children in below.items():
            for child in children:
                above[child].append(path)
        large = [path for path, part in later.parts.items() if isinstance(part, Sampled)]
        taken = _reach(_reach(new.intersection([*later.opaque, *large]), above), below)
        for path, value in later.objects.items():
            if path in taken or path in large:
                here = self.paths.get(id(value)) or self.add(path, value)
                if path in later.parts:
                    self.parts[here] = later.parts[path]
                if path in later.shared:
                    self.shared.add(here)
                self.opaque += [here] * (path in later.opaque)

    def _new_below(self, path: str, new: set[str]) -> list[str]:
        paths = (self.paths.get(id(value)) for _, value in self._below[path])
        return [below for below in paths if below in new]

    def _visit(self, path: str, value: Any, shared: bool) -> None:
        if type(value) in SCALARS or isinstance(value, VALUES):
            return
        if id(value) not in self.paths:
            if path and is_stateless(value) and not self._is_own(value):
                return
            path = self.add(_name(value) if isinstance(value, _NAMED) else path, value)
            self._below[path] = list(self._open(path, value))
        elif not shared or (path := self.paths[id(value)]) in self.shared:
            return
        shared = shared or isinstance(value, (*_NAMED, _Global))
        if shared:
            self.shared.add(path)
        self._queue += [(*below, shared) for below in self._below[path]]

    def _open(self, path: str, value: Any) -> Found:
        """Note what kind of thing `value` is, and give the objects in it."""
        if len(self.objects) > MOST_OBJECTS:
            self.opaque.append(path)
            return ()
        if isinstance(value, (*CONTAINERS, tuple)):
            return self._container(path, value)
        if (array := watchers.as_array(value)) is not None:
            if array.flags.writeable:
                self.parts[path] = Sampled(value) if array.nbytes > LARGE else Contents(value)
            objects = array.dtype == object and array.nbytes <= LARGE
            return _items(path, list(array.flat)) if objects else ()
        if watchers.is_generator(value):
            self.parts[path] = Contents(value)
            return ()
        if isinstance(value, type | types.ModuleType | types.FunctionType):
            return self._code(path, value) if self._deep and self._is_own(value) else ()
        if isinstance(value, _Global):
            return self._attributes(path, value.variables, [value.name])
        if (held := _held_by_callable(value)) is not None:
            return _items(path, held)
        if isinstance(value, types.CellType):
            return self._attributes(path, value)
        if watchers.is_table(value) or not self._is_plain(value):
            if hasattr(type(value), "__get__"):
                return ()  # a descriptor, or a function written in C
            self.opaque.append(path)
            if watchers.is_table(value) and watchers.weight(value) <= LARGE:
                self.parts[path] = Contents(value)
            return self._model(path, value) if type(value).__name__ == "MjModel" else ()
        if isinstance(value, gym.Space):
            value.np_random  # noqa: B018  (makes it now, so that it is there in every instance)
        known = isinstance(value, WRAPPERS) and _package(type(value)) in _FRAMEWORKS
        hidden = isinstance(value, ENVS) and not (self._deep or known)
        found = self._attributes(path, value, ["env", "_np_random"] if hidden else None)
        return [*found, ("", type(value))]

    def _container(self, path: str, value: Any) -> Found:
        large = len(value) > 32 and watchers.weight(value) > LARGE
        if not isinstance(value, tuple):
            self.parts[path] = Sampled(value) if large else Contents(value)
        own: list[tuple[str, Any]] = []
        if self._is_own(type(value)):
            own = [("", type(value)), (f"{path}.__dict__", getattr(value, "__dict__", None))]
        return own if large or isinstance(value, set) else [*_items(path, value), *own]

    def _attributes(self, path: str, owner: Any, names: list[str] | None = None) -> Found:
        self.parts[path] = part = Attributes(owner, names)
        self.secrets |= {value for name, value in part.first.items() if is_secret(name, value)}
        return [(join(path, name), value) for name, value in part.first.items()]

    def _model(self, path: str, model: Any) -> Found:
        """Curricula and domain randomisation change a MuJoCo model's masses, sizes and gravity."""
        fields = {name: getattr(model, name) for name in dir(model) if not name.startswith("_")}
        arrays = {name: field for name, field in fields.items() if isinstance(field, np.ndarray)}
        arrays |= {f"opt.{name}": getattr(model.opt, name) for name in ("gravity", "wind")}
        self._attributes(self.add(f"{path}.opt", model.opt), model.opt)
        return [(f"{path}.{name}", array) for name, array in arrays.items() if array.size]

    def _code(self, path: str, code: Any) -> Found:
        if isinstance(code, types.ModuleType):
            for name, value in self._attributes(path, code):
                if isinstance(value, type) and id(value) not in self.paths and self._is_own(value):
                    self._below[self.add(_name(value), value)] = []  # for new instances of it
                elif not isinstance(value, type | types.ModuleType | types.FunctionType):
                    yield name, value
        elif isinstance(code, type):
            if not issubclass(code, Enum):
                yield from self._attributes(path, code)
            yield from ((path, vars(code).get(name)) for name in ("__init__", "__call__"))
            yield from (("", base) for base in code.__bases__)
        else:
            cells = zip(code.__code__.co_freevars, code.__closure__ or (), strict=True)
            yield from ((f"{path}.{name}", cell) for name, cell in cells)
            yield from _items(f"{path}.defaults", code.__defaults__ or ())
            module = _module_name(code.__globals__)
            for name in _globals_named(code.__code__):
                known = self.objects.get(place := f"{module}.{name}")
                built_in = name in vars(builtins) and name not in code.__globals__
                if not (built_in or isinstance(known, _Global)):
                    self._visit(place, _Global(code.__globals__, name), shared=True)

    def _is_own(self, code: Any) -> bool:
        """Whether a class, function or module is the user's, or of the environment's package."""
        if (package := _package(code)) in _FRAMEWORKS:
            return False
        file = getattr(sys.modules.get(_module(code)), "__file__", None)
        return package in self._packages or bool(file and not is_installed(file))

    def _is_plain(self, value: Any, depth: int = 8) -> bool:
        """Whether an instance is all in its attributes. A library's must be so to the bottom."""
        if isinstance(value, ENVS):  # a suite's adapter looks after its simulator itself
            return isinstance(value, WRAPPERS) or "rlrun.envs.suites" not in _module(value)
        if not all(map(_is_written_in_python, type(value).__mro__)):
            return False
        held = watchers.attributes_of(value)
        if isinstance(value, _LINES) or any(isinstance(item, _LINES) for item in held.values()):
            return False
        return self._is_own(type(value)) or self._is_data(held, depth)

    def _is_data(self, value: Any, depth: int) -> bool:
        if type(value) in SCALARS or isinstance(value, (*VALUES, *ENVS)) or is_stateless(value):
            return not isinstance(value, _LOCK)  # which marks a client, or the like
        if watchers.as_array(value) is not None or watchers.is_generator(value) or not depth:
            return True
        if isinstance(value, (*CONTAINERS, tuple)):
            items = value.values() if isinstance(value, dict) else value
            return all(self._is_data(x, depth - 1) for x, _ in zip(items, range(32), strict=False))
        return self._is_plain(value, depth - 1)


class _Global:
    """One of a module's variables. The others may be those of the script that called rlrun."""

    def __init__(self, variables: dict[str, Any], name: str) -> None:
        self.variables, self.name = variables, name


def is_stateless(value: Any) -> bool:
    """Or at least holds nothing that is the environment's to save."""
    if isinstance(value, io.IOBase):
        return value.closed or not value.readable()
    ours = _package(type(value)) in ("rlrun", "typing", "_abc")
    return isinstance(value, _STATELESS) or (ours and not isinstance(value, (*ENVS, _Global)))


def is_secret(name: str, value: Any) -> bool:
    return isinstance(value, str) and len(value) >= _SHORTEST_SECRET and names_a_secret(name)


def _reach(start: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
    reached, queue = set(), list(start)
    while queue:
        if (path := queue.pop()) not in reached:
            reached.add(path)
            queue += edges[path]
    return reached


def owner_of(array: np.ndarray) -> np.ndarray:
    return owner_of(array.base) if isinstance(array.base, np.ndarray) else array


def join(path: str, name: str) -> str:
    """A global variable, a closure's cell and a container are their own one value."""
    path = path.rstrip("'")
    whole = name in (watchers.WHOLE, "cell_contents") or path.endswith(f".{name}")
    return path if whole else f"{path}.{name}"


def _is_written_in_python(kind: type) -> bool:
    """Or as good as. A class written in C has a constructor of its own, or cannot be changed."""
    methods = (vars(kind).get(name) for name in ("__new__", "__init__"))
    in_c = any(isinstance(method, _IN_C) for method in methods) or kind.__flags__ & _IMMUTABLE_TYPE
    return kind in (object, types.SimpleNamespace, Generic) or not in_c


def _items(path: str, items: Any) -> Iterator[tuple[str, Any]]:
    for place, item in enumerate(items.items() if isinstance(items, dict) else items):
        if isinstance(items, dict):
            key, item = item
            yield f"{path}.keys[{place}]", key
            yield f"{path}[{repr(key) if type(key) in SCALARS else place}]", item
        else:
            yield f"{path}[{place}]", item


def _held_by_callable(value: Any) -> list[Any] | None:
    if isinstance(value, types.MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, functools.cached_property):
        return [value.func]
    return [value.__wrapped__] if type(value).__name__ == "_lru_cache_wrapper" else None


@functools.lru_cache(maxsize=10_000)
def _globals_named(code: types.CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname.endswith("_GLOBAL")]
    inner = (constant for constant in code.co_consts if isinstance(constant, types.CodeType))
    return list(dict.fromkeys([*names, *(name for each in inner for name in _globals_named(each))]))


def _module(code: Any) -> str:
    if isinstance(code, types.ModuleType):
        return code.__name__
    named = code if isinstance(code, type | types.FunctionType) else type(code)
    return str(getattr(named, "__module__", ""))  # SWIG's types have none


def _package(code: Any) -> str:
    return _module(code).partition(".")[0]


def _module_name(variables: dict[str, Any]) -> str:
    """By its file, since the name that a file is imported under depends on where it is."""
    file = Path(variables.get("__file__") or "script")
    return file.parent.name if file.stem == "__init__" else file.stem


def _name(code: Any) -> str:
    if isinstance(code, types.ModuleType):
        return f"module {_module_name(vars(code))}"
    return f"class {code.__qualname__}"
