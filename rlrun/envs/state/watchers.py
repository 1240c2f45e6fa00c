"""The objects that can change in place. Each remembers how it began, to tell what has changed."""

import functools
import itertools
import operator
import pickle
import random
import sys
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from types import CellType
from typing import Any

import numpy as np

LARGE = 1 << 20  # bytes. A larger array or container is watched by samples, and never copied
CONTAINERS = (dict, list, deque, set)
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
ABSENT = ...  # the value of an attribute that is not there
WHOLE = ""  # the name of a part's one value, if it has no attributes

_SAMPLE = 256  # items of a large container or array, at each look
_THOROUGH_SAMPLE = 20_000  # and when its every change matters


class Attributes:
    """Of an instance, a class, a module or a closure. `names` chooses some of them."""

    def __init__(self, owner: Any, names: Collection[str] | None = None) -> None:
        self._owner, self._names = owner, names
        self._slots = slots_of(owner.__class__)
        self.first = self.now()

    def now(self) -> dict[str, Any]:
        values = self._owner if isinstance(self._owner, dict) else attributes_of(self._owner)
        if self._names is not None:
            return {name: values[name] for name in self._names if name in values}
        return {name: value for name, value in values.items() if not str(name).endswith("__")}

    def changed(self) -> list[str]:
        now, first = self.now(), self.first
        return [n for n in first | now if not same(now.get(n, ABSENT), first.get(n, ABSENT))]

    def read(self, name: str) -> Any:
        values = self._owner if isinstance(self._owner, dict) else attributes_of(self._owner)
        return values.get(name, ABSENT)

    def write(self, name: str, value: Any) -> None:
        """Past any property or `__setattr__`, which has had its say once already."""
        owner = self._owner
        if isinstance(owner, type) or name in self._slots:
            base: Any = type if isinstance(owner, type) else object
            if value is not ABSENT:
                base.__setattr__(owner, name, value)
            elif name in self.now():
                base.__delattr__(owner, name)
            return
        values = owner if isinstance(owner, dict) else vars(owner)
        if value is ABSENT:
            values.pop(name, None)
        else:
            values[name] = value


class Contents:
    """Of a container, an array, a pandas table or a random generator."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner
        self.first = {WHOLE: _contents(owner)}

    def changed(self) -> list[str]:
        now, first = _contents(self._owner), self.first[WHOLE]
        if isinstance(now, np.ndarray):
            alike = now.tobytes() == first.tobytes()
        elif isinstance(self._owner, CONTAINERS):
            alike = len(now) == len(first)
            alike = alike and (all(map(operator.is_, now, first)) or all(map(same, now, first)))
        elif is_table(now):
            alike = now.equals(first)
        else:
            alike = pickle.dumps(now) == pickle.dumps(first)
        return [] if alike else [WHOLE]

    def read(self, name: str) -> Any:
        return _contents(self._owner)

    def write(self, name: str, value: Any) -> None:
        _fill(self._owner, value)


class Sampled(Contents):
    """A large container or array, which costs nothing until it is seen to change."""

    def __init__(self, owner: Any) -> None:
        self._owner, self.first = owner, {}
        self._sampled = _fingerprint(owner, _SAMPLE)

    def changed(self) -> list[str]:
        return [] if _fingerprint(self._owner, _SAMPLE) == self._sampled else [WHOLE]

    def checksum(self) -> int:
        """Slower than `changed`, and sees a single write."""
        return _fingerprint(self._owner, _THOROUGH_SAMPLE)


# Each has `first`, its values by name as they began, and `changed`, `read` and `write`.
Watcher = Attributes | Contents


def same(one: Any, other: Any) -> bool:
    return one is other or (type(one) is type(other) and type(one) in SCALARS and one == other)


@functools.lru_cache(maxsize=1000)
def slots_of(kind: Any) -> list[str]:
    if kind is CellType:
        return ["cell_contents"]
    if kind.__name__ == "MjOption":
        return ["timestep", "density", "viscosity", "impratio", "disableflags", "disableactuator"]
    declared = (base for base in kind.__mro__ if "__slots__" in vars(base))
    members = (item for base in declared for item in vars(base).items())
    return [name for name, member in members if type(member).__name__ == "member_descriptor"]


def attributes_of(owner: Any) -> dict[str, Any]:
    values = dict(getattr(owner, "__dict__", ()))
    for name in slots_of(owner.__class__):
        with suppress(AttributeError, ValueError):  # not set yet
            values[name] = object.__getattribute__(owner, name)
    return values


def is_torch(value: Any, kind: str) -> bool:
    """Without importing torch, since a value of its types means that someone has."""
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], kind))


def as_array(value: Any) -> np.ndarray | None:
    """The memory of an array, a byte array or a tensor on the CPU."""
    if isinstance(value, bytearray):
        return np.frombuffer(value, np.uint8)
    if is_torch(value, "Tensor"):
        with suppress(TypeError, RuntimeError):
            return value.detach().numpy()
    return value if isinstance(value, np.ndarray) else None


def is_table(value: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(value) in (pandas.DataFrame, pandas.Series)


def is_generator(value: Any) -> bool:
    if isinstance(value, random.Random):
        return not isinstance(value, random.SystemRandom)
    numpy = isinstance(value, np.random.Generator | np.random.RandomState)
    return numpy or is_torch(value, "Generator")


def weight(value: Any, depth: int = 4) -> float:
    """Roughly the bytes that it would take to watch it, judged from a few of its items."""
    if type(value) in SCALARS:
        return 16
    if (array := as_array(value)) is not None:
        return 256 + array.nbytes
    if is_table(value):
        return 256 + 8 * value.size
    items = value if isinstance(value, (*CONTAINERS, tuple)) else attributes_of(value)
    few = list(_some(items, 8)) if depth and not isinstance(value, type) else []
    return 256 + sum(weight(item, depth - 1) for item in few) * len(items) / max(len(few), 1)


def _contents(owner: Any) -> Any:
    if isinstance(owner, dict):
        return list(itertools.chain.from_iterable(owner.items()))
    if isinstance(owner, CONTAINERS):
        return list(owner)
    if (array := as_array(owner)) is not None:
        return np.array(array)
    return owner.copy() if is_table(owner) else _state_of(owner)[0]()


def _fill(owner: Any, contents: Any) -> None:
    if isinstance(owner, dict):
        owner.clear()
        for key, value in zip(contents[::2], contents[1::2], strict=True):
            owner[key] = value  # a Counter's `update` would count the pairs
    elif isinstance(owner, CONTAINERS):
        owner.clear()
        (owner.update if isinstance(owner, set) else owner.extend)(contents)  # type: ignore[union-attr]
    elif isinstance(owner, bytearray):
        owner[:] = contents.tobytes()
    elif (array := as_array(owner)) is not None:
        array[...] = contents
    elif is_table(owner):
        owner.__init__(contents.copy())  # since its rows and columns may have changed too
    else:
        _state_of(owner)[1](contents)


def _state_of(generator: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]]:
    """How to get it, and how to set it."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        return lambda: bits.state, lambda state: setattr(bits, "state", state)
    if isinstance(generator, random.Random):
        return generator.getstate, generator.setstate
    if isinstance(generator, np.random.RandomState):
        return generator.get_state, generator.set_state
    tensor = sys.modules["torch"].from_numpy
    return lambda: generator.get_state().numpy(), lambda state: generator.set_state(tensor(state))


def _some(items: Any, count: int) -> Iterator[Any]:
    """Up to about `count`, evenly spread where that is quick."""
    if isinstance(items, list | tuple):
        return iter(items[:: len(items) // count + 1])
    return itertools.islice(items.values() if isinstance(items, dict) else items, count)


def _fingerprint(whole: Any, count: int) -> int:
    """A checksum of about `count` of the items in it. A thorough one sums whole arrays too."""
    queue, seen, sums = deque([(whole, count, 5)]), set(), []
    while queue:
        value, count, depth = queue.popleft()
        if type(value) in SCALARS or isinstance(value, np.generic):
            sums.append(hash(value) if value == value else 0)
        elif id(value) in seen:  # as where objects refer to each other
            sums.append(id(value))
        elif (array := as_array(value)) is not None:
            sums.append(_array_fingerprint(array, count))
        else:
            seen.add(id(value))
            items = value if isinstance(value, (*CONTAINERS, tuple)) else attributes_of(value)
            sums.append(size := len(items))
            share = count if count == _THOROUGH_SAMPLE and size < 16 else count // (size or 1)
            queue += [(item, max(share, 8), depth - 1) for item in _some(items, count) if depth]
    return hash(tuple(sums))


def _array_fingerprint(array: np.ndarray, count: int) -> int:
    places = np.linspace(0, array.size - 1, min(array.size, 4 * count)).astype(np.int64)
    checksum = zlib.crc32(array.flat[places].tobytes())
    if count == _THOROUGH_SAMPLE and not array.dtype.hasobject:
        data = array.ravel("K").view(np.uint8)
        checksum += int(data[: data.size // 8 * 8].view(np.uint64).sum())
    return checksum
