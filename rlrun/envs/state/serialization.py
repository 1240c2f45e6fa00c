"""An environment's values as bytes, with whatever it was made with standing as a path.

It is a pickle, so that values which refer to each other go on doing so. But it can build only plain
data and the classes that the environment itself uses.
"""

import copyreg
import io
import pickle
import sys
import types
from enum import Enum
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.lib.array_utils import byte_bounds

from rlrun.envs.state import watchers
from rlrun.envs.state.graph import ObjectGraph, owner_of

_PLAIN = {
    "array": "array _array_reconstructor",
    "builtins": "bool int float complex str bytes bytearray list tuple dict set frozenset range "
    "slice Ellipsis",
    "collections": "Counter OrderedDict defaultdict deque",
    "datetime": "date datetime time timedelta timezone",
    "decimal": "Decimal",
    "fractions": "Fraction",
    "numpy": "dtype ndarray",
    "numpy._core.multiarray": "_reconstruct scalar",
    "numpy._core.numeric": "_frombuffer",
    "numpy.random._pickle": "__bit_generator_ctor __generator_ctor __randomstate_ctor",
    "numpy.random._mt19937": "MT19937",
    "numpy.random._pcg64": "PCG64 PCG64DXSM",
    "numpy.random._philox": "Philox",
    "numpy.random._sfc64": "SFC64",
    "numpy.random.bit_generator": "SeedSequence __pyx_unpickle_SeedSequence",
    "pandas": "DataFrame Series BlockManager SingleBlockManager _unpickle_block Index RangeIndex "
    "DatetimeIndex _new_Index _new_DatetimeIndex Categorical CategoricalDtype DatetimeArray "
    "DatetimeTZDtype StringArray StringDtype __pyx_unpickle_NDArrayBacked NA _nat_unpickle Period "
    "_unpickle_timestamp _timedelta_unpickle Second Minute Hour Day BusinessDay Week MonthEnd",
    "pathlib": "PosixPath PurePosixPath",
    "pathlib._local": "PosixPath PurePosixPath",
    "random": "Random",
    "types": "SimpleNamespace",
    "uuid": "UUID",
    "gymnasium.envs.registration": "EnvSpec WrapperSpec",
}
_ALLOWED = {(module, name) for module, names in _PLAIN.items() for name in names.split()}
_ORDINARY = frozenset({list, tuple, dict, set, frozenset, type(...)})


class Unsaveable(Exception):
    pass


class Secret(Unsaveable):
    pass


def pack(value: Any, graph: ObjectGraph, *, flat: bool = False) -> bytes:
    try:
        _Pickler(file := io.BytesIO(), graph, flat=flat).dump(value)
    except Unsaveable:
        raise
    except Exception as error:  # any class may have a `__reduce__` or a `__getattr__`
        if isinstance(error, RecursionError) and not flat:
            return pack(value, graph, flat=True)  # a long chain, as of neighbouring cells
        raise Unsaveable from error
    return file.getvalue()


def unpack(data: bytes, graph: ObjectGraph) -> Any:
    """Raises `KeyError` with the path of anything that this environment lacks."""
    unpickler = _Unpickler(file := io.BytesIO(data), graph)
    value = unpickler.load()
    while file.tell() < len(data):  # the instances that were written empty
        instance, attributes = unpickler.load()
        vars(instance).update(attributes)
    return value


def _is_allowed(module: str, name: str) -> bool:
    """pandas moves its classes from module to module between releases."""
    return ("pandas" if module.startswith("pandas.") else module, name) in _ALLOWED


class _Pickler(pickle.Pickler):
    """If `flat`, it writes each instance empty, and its attributes in a later pickle.

    It always does so with a proxy, whose `__getattr__` fails while pickle is filling it.
    """

    def __init__(self, file: io.BytesIO, graph: ObjectGraph, *, flat: bool) -> None:
        super().__init__(file, protocol=4)
        self._graph, self._secrets, self._flat = graph, graph.secrets, flat
        self._empty: list[Any] = []

    def dump(self, value: Any) -> None:
        super().dump(value)
        for instance in self._empty:  # which grows meanwhile
            super().dump((instance, vars(instance)))

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if not ((self._flat or hasattr(kind, "__getattr__")) and _is_only_attributes(kind)):
            return NotImplemented
        self._empty.append(value)
        return copyreg.__newobj__, (kind,)  # type: ignore[attr-defined]

    def persistent_id(self, value: Any) -> Any:
        if (kind := type(value)) in watchers.SCALARS:
            if kind is str and self._secrets and any(secret in value for secret in self._secrets):
                raise Secret
            return None
        if path := self._graph.paths.get(id(value)):
            return "object", path
        if kind in _ORDINARY:
            return None
        if kind is np.ndarray:
            return None if value.base is None else self._view(value)
        if isinstance(value, Enum):
            return "member", kind, value.value
        if isinstance(value, types.MethodType):
            return "method", value.__func__, value.__self__
        if watchers.is_torch(value, "Tensor"):
            return "tensor", value.detach().numpy().copy()
        if kind is ZoneInfo:
            return "zone", value.key
        if watchers.is_table(value) and watchers.weight(value) > watchers.LARGE:
            raise Unsaveable  # most likely a slice of a table, which a replay cuts again
        if callable(value) and hasattr(value, "__qualname__"):  # a class or a function
            if not _is_allowed(str(value.__module__), value.__qualname__):
                raise Unsaveable
        elif hasattr(kind, "__next__"):  # which would be copied with all that it runs over
            raise Unsaveable
        return None

    def _view(self, view: np.ndarray) -> Any:
        """A slice of a table stays one, however much of the table it shows."""
        if path := self._graph.arrays.get(id(owner_of(view))):
            (low, high), (start, end) = map(byte_bounds, (view, self._graph.objects[path]))
            if start <= low < high <= end and not view.dtype.hasobject:
                offset = view.__array_interface__["data"][0] - start
                return "view", path, view.shape, view.dtype, offset, view.strides
        return None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, graph: ObjectGraph) -> None:
        super().__init__(file)
        self._objects = graph.objects

    def find_class(self, module: str, name: str) -> Any:
        if not _is_allowed(module, name):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return super().find_class(module, name)

    def persistent_load(self, reference: Any) -> Any:
        match reference:
            case "object", path:
                return self._objects[path]
            case "member", kind, value:
                return kind(value)
            case "method", function, owner:
                return types.MethodType(function, owner)
            case "zone", key:
                return ZoneInfo(key)
            case "tensor", array:
                return sys.modules["torch"].from_numpy(array)
            case "view", path, shape, dtype, offset, strides if not dtype.hasobject:
                return np.ndarray(shape, dtype, self._objects[path].ravel("K"), offset, strides)
        raise pickle.UnpicklingError(f"{reference!r} refers to nothing")


def _is_only_attributes(kind: Any) -> bool:
    """And can stand in a set or a dict before it has them."""
    hooks = ("__new__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__hash__")
    custom = (vars(base).get(hook) for base in kind.__mro__[:-1] for hook in hooks)
    return kind.__dictoffset__ and not (any(custom) or watchers.slots_of(kind))
