"""Classes and functions of a script or a notebook, as a module that a run can keep.

Importing the script would train again, and a notebook has no file. So the module holds them
pickled, with the globals that they use, as they were when `rlrun.train` was called. It holds those
of a file too, if the script has changed one of that file's constants.
"""

import base64
import hashlib
import io
import os
import pickle
import re
import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from rlrun.altered import unlike_their_files, users_module
from rlrun.errors import InputError
from rlrun.secrets import holds_a_secret

LARGEST = 100_000_000  # bytes
_SHORTEST_SECRET = 8  # characters

# The pickle is the docstring, which a fingerprint ignores, since it differs from kernel to kernel.
# Stored runs hold this source, so it must need nothing of rlrun.
_MODULE = '''\
"""{pickled}"""

CONTENT = "{content}"
if False:  # so that the run keeps these too
    import {imports}


def _restore(namespace, name, pickled):
    import base64, io, os, pickle, sys

    if sys.version_info[:2] != {version}:
        raise ImportError("Code from a script or a notebook needs its Python, which was {python}.")

    class Reader(pickle.Unpickler):
        def persistent_load(self, key):
            if isinstance(key, str):
                return getattr(os, key) if key else namespace
            variable, *around = key
            value = os.environ[variable]
            return (value if isinstance(around[0], str) else os.fsencode(value)).join(around)

    given, defined = Reader(io.BytesIO(base64.b64decode(pickled))).load()
    for each in defined:
        each.__module__, each.__qualname__ = name, each.__name__
        namespace.setdefault(each.__name__, each)
    namespace.update(given)


_restore(globals(), __name__, __doc__)
'''


def _is_importable(thing: Any) -> bool:
    module = sys.modules.get(name := getattr(thing, "__module__", None) or "__main__")
    return name != "__main__" and getattr(module, getattr(thing, "__qualname__", ""), None) is thing


def _in_order(value: Any) -> str:
    """A set's order differs from process to process."""
    return repr(sorted(map(repr, value)) if isinstance(value, set | frozenset) else value)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """What `__main__` has as globals becomes the new module's. `anonymous`, it leaves out where
    the code was written, and so gives the same bytes for the same definitions."""

    def __init__(self, file: io.BytesIO, *, anonymous: bool) -> None:
        super().__init__(file)
        self._anonymous, self._namespace = anonymous, {"__name__": ""}
        self.globals_ref[id(vars(sys.modules["__main__"]))] = self._namespace
        self._secrets = {
            value: name
            for name, value in os.environ.items()
            if len(value) >= _SHORTEST_SECRET and holds_a_secret(name, {})
        }
        self.defined: list[type] = []
        self.imported: set[ModuleType] = set()
        self.code: list[object] = []

    def persistent_id(self, thing: Any) -> object:
        if module := users_module(thing):
            self.imported.add(module)
        if thing is self._namespace:
            return ""
        if thing is os.environ or thing is os.environb:
            return "environ" if thing is os.environ else "environb"
        if self._anonymous and type(thing) in (set, frozenset):
            return _in_order(thing)
        for value, variable in self._secrets.items() if type(thing) in (str, bytes) else ():
            if (secret := value if type(thing) is str else os.fsencode(value)) in thing:
                return variable, *thing.split(secret)
        return None

    def reducer_override(self, thing: Any) -> Any:
        if isinstance(thing, CodeType):
            constants = [_in_order(x) for x in thing.co_consts if not isinstance(x, CodeType)]
            self.code.append((thing.co_code, thing.co_names, constants))
            if self._anonymous:
                return tuple, ((thing.co_code, thing.co_names, thing.co_consts),)
        reduced = super().reducer_override(thing)
        if isinstance(thing, type) and reduced is not NotImplemented and len(reduced) > 2:
            # With its id, cloudpickle would give back the caller's own class, and overwrite it.
            make, arguments, *rest = reduced
            self.defined.append(thing)
            return make, (*arguments[:-2], None, arguments[-1]), *rest
        return reduced


@dataclass(frozen=True)
class Capture:
    module: str
    source: str  # empty if everything can be imported as it is
    _names: dict[int, str]

    @staticmethod
    def of(things: Iterable[Any], *, with_values: bool) -> "Capture":
        """`with_values`, other values in closures and globals make it another module. Without,
        only other code does, or other arguments to a callback."""
        every: dict[str, Any] = {}
        for thing in things:
            if not any(thing is other for other in every.values()):
                every[_free_name(thing, every)] = thing
        used = _dumped(every, anonymous=False)[1].imported if with_values else ()
        altered = unlike_their_files(used)
        given = {
            name: thing
            for name, thing in every.items()
            if users_module(thing) in altered or not _is_importable(thing)
        }
        with ExitStack() as stack:
            for module in altered:
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
            return Capture._holding(given, with_values) if given else Capture("", "", {})

    @staticmethod
    def _holding(given: dict[str, Any], with_values: bool) -> "Capture":
        pickled, pickler = _dumped(given, anonymous=False)
        essence = _dumped(given, anonymous=True)[0] if with_values else repr(pickler.code).encode()
        names = [(name, getattr(x, "_rlrun_arguments", None)) for name, x in given.items()]
        content = hashlib.sha256(essence + repr(names).encode()).hexdigest()[:8]
        source = _MODULE.format(
            pickled=base64.encodebytes(pickled).decode(),
            content=content,
            imports=", ".join(sorted(each.__name__ for each in pickler.imported)) or "pickle",
            version=sys.version_info[:2],
            python="{}.{}".format(*sys.version_info),
        )
        return Capture(f"main_{content}", source, {id(x): name for name, x in given.items()})

    def name(self, thing: Any, separator: str) -> str:
        """By which a config finds it."""
        if id(thing) in self._names:
            return f"{self.module}{separator}{self._names[id(thing)]}"
        return f"{thing.__module__}{separator}{thing.__qualname__}"


def _free_name(thing: Any, taken: dict[str, Any]) -> str:
    """Its own, unless that means something else to the code that comes with it."""
    own = getattr(thing, "__name__", "")
    name = own if own.isidentifier() else "make_env"
    if not own:
        kind = getattr(thing, "func", type(thing))  # of a partial, or of an instance
        name = "a_" + re.sub(r"\W", "", getattr(kind, "__name__", "function"))
    while name in taken or (vars(sys.modules["__main__"]).get(name, thing) is not thing and own):
        name += "_"
    return name


def _dumped(given: dict[str, Any], *, anonymous: bool) -> tuple[bytes, _Pickler]:
    pickler = _Pickler(file := io.BytesIO(), anonymous=anonymous)
    try:
        pickler.dump((given, pickler.defined))  # which has filled by the time that it is reached
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"The run cannot keep a copy of {', '.join(given)}: {error}. Make that object inside "
            "a method, and not in a global or before training."
        ) from None
    if file.tell() > LARGEST:
        raise InputError(
            f"With the globals that it uses, {', '.join(given)} takes {file.tell() / 1e6:,.0f} MB, "
            f"and the limit is {LARGEST / 1e6:.0f} MB. Have the constructor load the data."
        )
    return file.getvalue(), pickler
