"""Importing the user's modules from source held in memory, under their own paths.

Each file is read once. So a run, its workers and its children all see one version of it, whatever
happens to the file, and one process can hold several versions side by side.
"""

import importlib
import importlib.util
import linecache
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from rlrun.errors import InputError
from rlrun.source import digest, home, imports, is_installed, is_users, read

_active: list["UserCode"] = []  # only the last is in force


@dataclass(eq=False)
class UserCode:
    """One version of the user's modules. What it lacks, it takes from the disk and keeps."""

    directory: Path = field(default_factory=Path.cwd)  # from which its relative paths start
    import_path: list[str] = field(default_factory=list)
    places: dict[str, Path] = field(default_factory=dict)  # the file of each module
    sources: dict[Path, bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.used: dict[str, Path] = {}  # the modules that were imported, or may yet be
        self._gathered: set[str] = set()
        self._modules: dict[str, ModuleType | None] = {}  # those that it has made
        self._shared: set[str] | None = None  # the calling program's, which it uses as they are
        self._registered: dict[str, Any] = {}  # what its modules put in Gymnasium's registry
        self._undo = ExitStack()

    def __reduce__(self) -> tuple[Any, ...]:
        self.gather()  # or each process would read those files at a time of its own
        return UserCode, (self.directory, self.import_path, self.places, self.sources)

    def moved(self, move: Callable[[Path], Path]) -> "UserCode":
        """The same code, with each path elsewhere."""
        self.gather()
        return UserCode(
            move(self.directory),
            [str(move(Path(folder))) for folder in self.import_path],
            {name: move(file) for name, file in self.places.items()},
            {move(file): source for file, source in self.sources.items()},
        )

    def reach(self, path: Path) -> Path:
        """A path that the user typed, such that it means the same while this code is active."""
        return path if self.directory == Path.cwd() else path.absolute()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put it in force. Afterwards the process has its own modules and directory again."""
        if (outer := active_code()) is self:
            yield
            return
        with ExitStack() as stack:
            if outer:
                stack.callback(outer._enter)
            stack.callback(_active.pop)
            stack.callback(self._undo.close)
            self.take_over()
            yield

    def take_over(self) -> None:
        """Put it in force with no end, as a worker or a child process does."""
        if outer := active_code():
            outer._undo.close()
        _active.append(self)
        self._enter()

    def _enter(self) -> None:
        undo = self._undo
        undo.callback(setattr, sys, "argv", sys.argv)
        sys.argv = sys.argv[:1]  # for a file that parses its arguments as it is imported
        # At the end, so that no file of the user's shadows an installed package.
        folders = _absolute(os.getcwd(), *sys.path, *self.import_path)  # noqa: PTH109
        undo.callback(self._restore_path, sys.path, folders)
        sys.path = list(folders)
        with suppress(OSError):  # a worker's machine need not have it
            undo.enter_context(chdir(self.directory))
        self._find_modules(undo)

        if self._shared is None:
            self._shared = self._share()
        theirs = dict.fromkeys((self.places.keys() | self._modules.keys()) - self._shared)
        undo.callback(self._withdraw, _swap(theirs | self._modules))
        if self._registered:
            registry = _registry()
            undo.callback(
                registry.update, {k: registry[k] for k in self._registered if k in registry}
            )
            registry.update(self._registered)

    def _restore_path(self, earlier: list[str], known: Sequence[str]) -> None:
        added = [folder for folder in map(str, sys.path) if folder not in known]
        self.import_path += [f for f in added if not is_installed(f) and f not in self.import_path]
        sys.path = earlier
        sys.path += filter(is_installed, added)  # a library's own, which stays imported

    def _withdraw(self, theirs: dict[str, ModuleType | None]) -> None:
        self._modules = _swap({name: theirs.get(name) for name in (*theirs, *self._modules)})
        for key, spec in self._registered.items():
            if _module_of(spec.entry_point) in self._modules and _registry().get(key) is spec:
                del _registry()[key]

    def _share(self) -> set[str]:
        """A module that the program has imported will do, unless one near it is another version."""
        loaded = {
            name: (module, Path(file))
            for name, module in list(sys.modules.items())
            if (file := _file_of(module)) and is_users(name, file)
        }
        outdated = {
            home(name, file)
            for name, (module, file) in loaded.items()
            if self.places.get(name, file) != file
            or _differs(module, self.sources.get(file) or read(file))
        }
        hidden = {name for name, (_, file) in loaded.items() if home(name, file) in outdated}
        self._modules |= dict.fromkeys(hidden)
        return loaded.keys() - hidden

    def _find_modules(self, undo: ExitStack) -> None:
        sys.meta_path.insert(0, self)
        undo.callback(lambda: sys.meta_path.remove(self))

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Python calls this for each module that it has yet to import."""
        spec = self._locate(name, path)
        if spec and (isinstance(spec.loader, _Loader) or self._is_users_folder(spec)):
            self._modules.setdefault(name, None)
        return spec

    def _is_users_folder(self, spec: ModuleSpec) -> bool:
        """Or something else in a package of the user's, which must come and go with it."""
        folders = [] if spec.origin else list(spec.submodule_search_locations or [])
        bare = bool(folders) and is_users(spec.name, f"{folders[0]}/__init__.py")
        return bare or spec.name.rpartition(".")[0] in self._modules

    def _locate(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if (file := self.places.get(name)) is None or not self.has(file):
            finders = (finder for finder in sys.meta_path if finder is not self)
            specs = (f.find_spec(name, path) for f in finders if hasattr(f, "find_spec"))
            spec = self._bare_package(name) or next(filter(None, specs), None)
            if not (spec and type(spec.loader) is SourceFileLoader):
                return spec
            if not is_users(name, str(file := Path(str(spec.origin)))):
                return spec
        return importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file, self))

    def _bare_package(self, name: str) -> ModuleSpec | None:
        """A folder with no `__init__.py`, which is known by the modules in it."""
        folders = {
            str(home(inner.removeprefix(f"{name}."), file))
            for inner, file in self.places.items()
            if inner.startswith(f"{name}.") and self.has(file)
        }
        if not folders or any(self.has(Path(folder, "__init__.py")) for folder in folders):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = sorted(folders)
        return spec

    def has(self, file: Path) -> bool:
        return file in self.sources or os.path.isfile(file)  # noqa: PTH113  (Path's can raise)

    def source(self, file: Path) -> bytes:
        if file not in self.sources:
            self.sources[file] = file.read_bytes()
        return self.sources[file]

    def use(self, name: str, file: Path) -> bytes:
        self.places[name] = self.used[name] = file
        return self.source(file)

    def gather(self) -> None:
        """Read what its modules may import later, before anyone can edit that."""
        while active_code() is self and (waiting := self.used.keys() - self._gathered):
            self._gathered |= waiting
            for name in waiting:
                file = self.used[name]
                package = name if file.stem == "__init__" else name.rpartition(".")[0]
                for imported in imports(self.sources[file]):
                    with suppress(ImportError, OSError, ValueError):
                        for other in self._matches(
                            importlib.util.resolve_name(imported, package), file
                        ):
                            self.note(other)

    def _matches(self, name: str, importer: Path) -> list[str]:
        """The modules near `importer` that a name with a `*` fits. A bare `*` means none."""
        if "*" not in name or not name.strip("*."):
            return [name]
        pattern = re.sub(r"\*+", "*", name).replace(".", "/") + ".py"
        homes = {home(other, file) for other, file in self.used.items() if file == importer}
        return [
            ".".join(file.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
            for folder in homes
            for file in sorted(folder.glob(pattern))
        ]

    def note(self, name: str) -> None:
        """Use the module and the packages around it, if they are the user's. Runs none of them."""
        parts, folders = name.split("."), None
        for depth, part in enumerate(parts, 1):
            whole = ".".join(parts[:depth])
            if (spec := getattr(sys.modules.get(whole), "__spec__", None)) is None:
                known = depth == 1 or whole in self.places
                spec = self._locate(whole, folders) if known else self._bare_package(whole)
                spec = spec or (PathFinder.find_spec(part, folders) if folders else None)
            if spec is None or (spec.origin and not is_users(whole, spec.origin)):
                return
            if spec.origin:
                self.use(whole, Path(spec.origin))
            if not (folders := list(spec.submodule_search_locations or [])):
                return

    def name_file(self, file: Path) -> str:
        """The name under which to import a file. One with relative imports needs its package."""
        source = self.source(file)
        levels = max((len(name) - len(name.lstrip(".")) for name in imports(source)), default=0)
        for name, place in self.places.items():
            if place == file and ("." in name if levels else name.startswith(_UNIQUE)):
                return name
        name = _unique_name(file)
        if levels:
            top = file.parents[min(levels, len(file.parents)) - 1]
            while top != top.parent and self.has(top.parent / "__init__.py"):
                top = top.parent
            inside = file.relative_to(top).with_suffix("").parts
            name = ".".join([self._name_package(top), *(p.replace(".", "_") for p in inside)])
        self.places[name] = file
        return name

    def _name_package(self, folder: Path) -> str:
        """Its own name if that is free, so that absolute imports give the same modules."""
        name = folder.name
        spec = getattr(sys.modules.get(name), "__spec__", None) or self._locate(name, None)
        taken = spec and str(folder) not in (spec.submodule_search_locations or [])
        if taken or not name.isidentifier():
            name = _unique_name(folder)
        if self.has(folder / "__init__.py"):
            self.places[name] = folder / "__init__.py"
        return name


class _Loader(SourceFileLoader):
    def __init__(self, name: str, file: Path, code: UserCode) -> None:
        super().__init__(name, str(file))
        self._file, self._code = file, code

    def get_code(self, fullname: str) -> CodeType:
        self.rlrun_source = source = self._code.use(self.name, self._file)
        compiled = compile(source, self.path, "exec", dont_inherit=True)
        lines = importlib.util.decode_source(source).splitlines(keepends=True)
        linecache.cache[self.path] = (len(source), None, lines, self.path)  # for tracebacks
        return compiled

    def exec_module(self, module: ModuleType) -> None:
        earlier = dict(_registry())
        try:
            super().exec_module(module)
        except SystemExit as request:
            raise InputError(
                f"{self.path} exits as it is imported, with {request.code!r}. Move that, and any "
                'arguments that it requires, under `if __name__ == "__main__":`.'
            ) from None
        added = {key: spec for key, spec in _registry().items() if earlier.get(key) is not spec}
        self._code._registered |= added


def active_code() -> UserCode | None:
    return _active[-1] if _active else None


def import_module(name: str) -> ModuleType:
    """As `importlib`'s, but it joins the active code even if the program had imported it."""
    module = importlib.import_module(name)
    if code := active_code():
        code.note(name)
    return module


def own_version(entry_point: Any) -> Any:
    """The active code's own, for an entry point that the program may have registered itself."""
    code, name = active_code(), _module_of(entry_point)
    if code is None or not name:
        return entry_point
    code.note(name)
    if isinstance(entry_point, str) or name not in code.used:
        return entry_point
    module = importlib.import_module(name)
    if isinstance(module.__loader__, _Loader):
        return getattr(module, getattr(entry_point, "__qualname__", ""), entry_point)
    return entry_point


def find_file(name: str) -> Path | None:
    """Looks in the working directory and then along Python's path."""
    code = active_code() or UserCode()
    files = [Path(root, os.path.expanduser(name)).resolve() for root in (".", *sys.path)]  # noqa: PTH111
    return next((file for file in files if file in code.sources), None) or next(
        filter(code.has, files), None
    )


def import_file(file: Path) -> ModuleType:
    code = active_code() or UserCode()
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))  # for the files beside it
    with ExitStack() as stack:
        if not _active:
            code._find_modules(stack)
        return import_module(code.name_file(file))


_UNIQUE = "rlrun_env_"


def _unique_name(path: Path) -> str:
    return f"{_UNIQUE}{zlib.crc32(bytes(path)):08x}"


def _registry() -> dict[str, Any]:
    import gymnasium  # not before a run needs it

    return gymnasium.registry


def _module_of(entry_point: Any) -> str:
    if isinstance(entry_point, str):
        return entry_point.partition(":")[0]
    return getattr(entry_point, "__module__", None) or ""


def _file_of(module: object) -> str | None:
    """Without waking a module that loads itself on first use."""
    real = issubclass(type(module), ModuleType)  # cffi's libraries only say that they are
    file = real and object.__getattribute__(module, "__dict__").get("__file__")
    return file if isinstance(file, str) else None


def _differs(module: ModuleType, source: bytes | None) -> bool:
    """Whether the module was made from other source than this."""
    loader = module.__loader__
    if source is None or not isinstance(loader, SourceFileLoader):
        return False
    # Python keeps no source, so note it at first sight, on what a reload would replace.
    if "rlrun_source" not in vars(loader):
        file, header = Path(loader.path), read(Path(getattr(module, "__cached__", None) or ""))
        edited = header and header[4] == 0 and file.exists() and header[8:12] != _stamp(file)
        vars(loader)["rlrun_source"] = (
            None if edited and not sys.dont_write_bytecode else read(file)
        )
    imported = vars(loader)["rlrun_source"]
    return imported != source and (imported is None or digest(imported) != digest(source))


@lru_cache
def _absolute(directory: str, *folders: str) -> tuple[str, ...]:
    """Cached, since a loaded policy's environment asks at every step."""
    return tuple(dict.fromkeys(os.path.normpath(Path(directory, folder)) for folder in folders))


def _stamp(file: Path) -> bytes:
    """A source's time, as the header of its cached bytecode holds it (PEP 552)."""
    return (int(file.stat().st_mtime) & 0xFFFFFFFF).to_bytes(4, "little")


def _swap(modules: Mapping[str, ModuleType | None]) -> dict[str, ModuleType | None]:
    """Put these in `sys.modules`, where None stands for no module. Returns what was there."""
    earlier = {name: sys.modules.pop(name, None) for name in modules}
    for name, module in modules.items():
        if module:
            sys.modules[name] = module
        package, _, attribute = name.rpartition(".")
        if package not in modules and package in sys.modules:  # `from a import b` looks there first
            names = vars(sys.modules[package])
            if names.get(attribute) is earlier[name]:
                names.pop(attribute, None)
                names.update({attribute: module} if module else {})
    return earlier
