"""What a function reads of Python's state, which its recording would take for constant.

While it runs, each frame's names are looked up on that frame's arguments and globals, and on
whatever those lead to. That finds `self.beta`, `self.schedule.rate` and `BETA`.
"""

import gc
import inspect
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import getitem, is_
from types import FrameType, MemberDescriptorType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor, nn

_LONGEST = 1000  # items of a list or dict that are watched one by one
_LARGEST = 100_000  # values of an array that are watched
_LIBRARIES = {"numpy", "torch", *sys.stdlib_module_names}  # whose own state does not matter
_CONSTRUCTORS = "__init__", "__post_init__"
_GENERATORS = np.random.Generator, np.random.RandomState, random.Random

Names = tuple[str, ...]


class Reads:
    def __init__(self) -> None:
        self._items: dict[tuple[int, Any], tuple[Any, Any, Any]] = {}  # holder, key and value
        self._lengths: dict[int, tuple[Any, int]] = {}
        self._addresses: dict[int, tuple[Tensor, int]] = {}
        self._contents: dict[int, _Content] = {}
        self._visited: set[tuple[int, Names]] = set()
        self._interrupted = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        previous, collecting = sys.gettrace(), gc.isenabled()
        gc.disable()  # or what a finaliser does would be taken for the function's doing
        sys.settrace(self._enter)
        try:
            yield
        finally:
            sys.settrace(previous)
            if collecting:
                gc.enable()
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
                and all(map(_Content.holds, self._contents.values()))
            )
        except (KeyError, AttributeError):  # it has been deleted
            return False

    def first_change(self) -> str | None:
        """The name of something that no longer holds."""
        if self.hold():
            return None
        for holder, length in self._lengths.values():
            if isinstance(holder, dict) and len(holder) > length:
                return str([*holder][length])
        for holder, key, value in self._items.values():
            sized, content = self._lengths.get(id(value)), self._contents.get(id(value))
            inside = (sized and len(value) != sized[1]) or (content and not content.holds())
            with suppress(LookupError, AttributeError):
                if isinstance(key, str) and (inside or holder[key] is not value):
                    return key
        return "an attribute"

    def undo(self) -> None:
        """Put back what the function has changed."""
        for holder, length in self._lengths.values():
            if isinstance(holder, list):
                holder[:] = (holder + [None] * length)[:length]
            else:
                for key in [*holder][length:]:
                    del holder[key]
        for holder, key, value in self._items.values():
            if isinstance(holder, dict | list | _Slots):
                holder[key] = value
        for content in self._contents.values():
            if not content.holds():
                content.restore()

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
        for_getattr = (constant for constant in code.co_consts if isinstance(constant, str))
        names = (*code.co_names, *for_getattr)
        for value in values:
            self._follow(value, names)
        return None

    def _in_handler(self, frame: FrameType, event: str, argument: Any) -> Callable[..., Any]:
        self._interrupted = event != "return"
        return self._in_handler

    def _follow(self, value: Any, names: Names) -> None:
        """Watch those of its attributes."""
        if isinstance(value, Tensor) or (id(value), names) in self._visited:
            return None
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _LIBRARIES:
            return None
        attributes = getattr(value, "__dict__", None)
        if attributes is None and not hasattr(value, "__slots__"):
            return None
        self._visited.add((id(value), names))
        if isinstance(value, type | ModuleType):
            return self._look_in(vars(value), names)
        if attributes is not None:  # one that is added may hide its class's
            self._lengths.setdefault(id(attributes), (attributes, len(attributes)))
            for name in attributes.keys() & names:
                self._watch(attributes, name, names)
        for kind in type(value).__mro__[:-1]:
            self._look_in(vars(kind), names, value)
        if isinstance(value, nn.Module):
            for hooks in value._forward_hooks, value._forward_pre_hooks:
                self._lengths.setdefault(id(hooks), (hooks, len(hooks)))
            for members in filter(None, (value._parameters, value._buffers, value._modules)):
                self._watch_items(members, names)
        return None

    def _look_in(self, shared: Mapping[str, Any], names: Names, instance: Any = None) -> None:
        """In a module or a class, whose functions are taken to stay."""
        for name in shared.keys() & names:
            value = shared[name]
            if isinstance(value, MemberDescriptorType) and hasattr(instance, name):
                self._watch(_Slots(instance), name, names)
            elif not (inspect.isroutine(value) or inspect.isdatadescriptor(value)):
                self._watch(shared, name, names)

    def _watch(self, holder: Any, key: Any, names: Names) -> None:
        value = holder[key]
        if not isinstance(holder, tuple):
            self._items.setdefault((id(holder), key), (holder, key, value))
        if isinstance(value, list | dict | tuple):
            self._watch_items(value, names)
        elif isinstance(value, Tensor):  # whose `data` may be replaced
            self._addresses.setdefault(id(value), (value, value.data_ptr()))
        elif isinstance(value, (np.ndarray, deque, set, *_GENERATORS)):
            if getattr(value, "size", 1) <= _LARGEST and id(value) not in self._contents:
                self._contents[id(value)] = _Content(value)
        else:
            self._follow(value, names)

    def _watch_items(self, holder: Any, names: Names) -> None:
        if (id(holder), names) not in self._visited:
            self._visited.add((id(holder), names))
            if not isinstance(holder, tuple):
                self._lengths.setdefault(id(holder), (holder, len(holder)))
            for key in [*(holder if isinstance(holder, dict) else range(len(holder)))][:_LONGEST]:
                self._watch(holder, key, names)


class _Slots:
    """An object's attributes, as if they were a dictionary's items."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return getattr(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        if self[name] is not value:
            setattr(self._owner, name, value)


class _Content:
    """What an array, a deque, a set or a random generator holds."""

    def __init__(self, owner: Any) -> None:
        self._owner, self._before = owner, self._now(owner)

    @staticmethod
    def _now(owner: Any) -> Any:
        if isinstance(owner, deque | set):
            return [(id(item), item) for item in owner]  # so that no tensors are compared
        return owner.tobytes() if isinstance(owner, np.ndarray) else pickle.dumps(owner)

    def holds(self) -> bool:
        return self._now(self._owner) == self._before

    def restore(self) -> None:
        match owner := self._owner:
            case np.ndarray():
                owner[...] = np.frombuffer(self._before, owner.dtype).reshape(owner.shape)
            case deque() | set():
                owner.clear()
                add = owner.extend if isinstance(owner, deque) else owner.update
                add(item for _, item in self._before)
            case np.random.Generator():
                owner.bit_generator.state = pickle.loads(self._before).bit_generator.state
            case _:
                owner.__setstate__(pickle.loads(self._before).__getstate__())


def _columns(rows: Mapping[Any, tuple[Any, ...]], count: int) -> list[list[Any]]:
    return [[row[column] for row in rows.values()] for column in range(count)]
