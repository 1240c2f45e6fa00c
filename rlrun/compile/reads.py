"""What a function reads of Python's state, which its graph would take for constant.

While it runs, each frame's names are looked up on that frame's arguments and globals, and on
whatever those lead to. That finds `self.beta`, `self.schedule.rate` and `BETA`.
"""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from operator import getitem, is_
from types import FrameType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

_LONGEST = 1000  # items of a list or dict that are watched one by one
_LARGEST = 100_000  # values of an array that are watched
_LIBRARIES = {"numpy", "torch", *sys.stdlib_module_names}  # whose own state does not matter
_CONSTRUCTORS = "__init__", "__post_init__"


class Reads:
    def __init__(self) -> None:
        self._items: dict[tuple[int, Any], tuple[Any, Any, Any]] = {}  # holder, key and value
        self._lengths: dict[int, tuple[Any, int]] = {}
        self._contents: dict[int, tuple[Any, Any]] = {}  # of arrays and generators
        self._addresses: dict[int, tuple[Tensor, int]] = {}
        self._interrupted = False
        self._cached: set[str] = set()  # the names of cached properties, which may be filled
        self._visited: set[tuple[int, Any]] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(previous)
            self._holders, self._keys, self._values = _columns(self._items, 3)
            self._sized, self._sizes = _columns(self._lengths, 2)
            self._tensors, self._pointers = _columns(self._addresses, 2)

    def hold(self) -> bool:
        """Whether all is still as it was read. This runs before every call."""
        try:
            return (
                [*map(len, self._sized)] == self._sizes
                and all(map(is_, map(getitem, self._holders, self._keys), self._values))
                and [*map(Tensor.data_ptr, self._tensors)] == self._pointers
                and all(_content(value) == content for value, content in self._contents.values())
            )
        except KeyError:  # it has been deleted
            return False

    def first_change(self) -> str | None:
        """The name of something that no longer holds."""
        if self.hold():
            return None
        for holder, length in self._lengths.values():
            if not isinstance(holder, list) and len(holder) > length:
                return str([*holder][length])
        for holder, key, value in self._items.values():
            sized, content = self._lengths.get(id(value)), self._contents.get(id(value))
            if not isinstance(holder, list) and (
                holder.get(key) is not value
                or (sized and len(value) != sized[1])
                or (content and _content(value) != content[1])
            ):
                return str(key)
        return "an attribute"

    def undo(self) -> None:
        """Put back what the function has changed."""
        for holder, length in self._lengths.values():
            if isinstance(holder, list):
                holder[:] = (holder + [None] * length)[:length]
            else:
                for key in {*[*holder][length:]} - self._cached:
                    del holder[key]
        for holder, key, value in self._items.values():
            if isinstance(holder, dict | list):
                holder[key] = value
        for value, content in self._contents.values():
            if isinstance(value, np.random.Generator):
                value.bit_generator.state = content
            elif _content(value) != content:
                value[...] = np.frombuffer(content, value.dtype).reshape(value.shape)

    def _enter(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any] | None:
        module, code = frame.f_globals.get("__name__", ""), frame.f_code
        package = module.partition(".")[0]
        if self._interrupted or module.startswith(__package__) or code.co_name in _CONSTRUCTORS:
            return None
        if package in _LIBRARIES and (package, code.co_name) != ("torch", "forward"):
            return None
        values = [*frame.f_locals.values()]
        if any(value is frame.f_back for value in values):  # it is a signal's handler
            self._interrupted = True
            return self._in_handler
        self._look_in(frame.f_globals, code.co_names)
        names = (
            *code.co_names,
            *(x for x in code.co_consts if isinstance(x, str)),
        )  # for `getattr`
        for value in values:
            self._follow(value, names)
        return None

    def _in_handler(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
        self._interrupted = event != "return"
        return self._in_handler

    def _follow(self, value: Any, names: tuple[str, ...]) -> None:
        attributes = getattr(value, "__dict__", None)
        if attributes is None or isinstance(value, Tensor) or (id(value), names) in self._visited:
            return
        self._visited.add((id(value), names))
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _LIBRARIES:
            return
        if not isinstance(value, type | ModuleType):  # one that is added may hide its class's
            self._lengths.setdefault(id(attributes), (attributes, len(attributes)))
        self._look_in(attributes, names)
        for kind in type(value).__mro__[:-1]:
            self._look_in(vars(kind), names)
        if isinstance(value, nn.Module):
            for members in (value._parameters, value._buffers, value._modules):
                self._look_in(members, names)

    def _look_in(self, holder: Mapping[str, Any], names: tuple[str, ...]) -> None:
        for name in holder.keys() & names:
            self._watch(holder, name, names)

    def _watch(self, holder: Any, key: Any, names: tuple[str, ...]) -> None:
        value = holder[key]
        if isinstance(value, cached_property):
            self._cached.add(key)
        if inspect.isroutine(value) or isinstance(value, property | cached_property):
            return
        self._items.setdefault((id(holder), key), (holder, key, value))
        if isinstance(value, list | dict) and (id(value), names) not in self._visited:
            self._visited.add((id(value), names))
            self._lengths.setdefault(id(value), (value, len(value)))
            for place in [*(value if isinstance(value, dict) else range(len(value)))][:_LONGEST]:
                self._watch(value, place, names)
        elif isinstance(value, Tensor):  # whose `data` may be replaced
            self._addresses.setdefault(id(value), (value, value.data_ptr()))
        elif isinstance(value, np.random.Generator | np.ndarray):
            if getattr(value, "size", 1) <= _LARGEST:
                self._contents.setdefault(id(value), (value, _content(value)))
        else:
            self._follow(value, names)


def _columns(rows: Mapping[Any, tuple[Any, ...]], count: int) -> list[list[Any]]:
    return [[row[column] for row in rows.values()] for column in range(count)]


def _content(value: Any) -> Any:
    return value.tobytes() if isinstance(value, np.ndarray) else value.bit_generator.state
