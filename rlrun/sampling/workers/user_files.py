"""Where a worker finds the user's code and data: in place, or in copies sent to its machine."""

import logging
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rlrun.errors import InputError
from rlrun.importer import UserCode, active_code
from rlrun.source import home, is_installed, read

log = logging.getLogger(__name__)

MOST_BYTES = 200_000_000
MOST_FILES = 20_000


@dataclass(frozen=True)
class UserFiles:
    """A relative path starts from the worker's first directory, which holds the copies."""

    directory: Path
    import_path: list[Path]
    copies: dict[Path, Path] = field(default_factory=dict)  # where each sent folder goes
    checksums: dict[Path, int | None] = field(default_factory=dict)  # of modules outside `code`
    code: UserCode | None = None

    @staticmethod
    def here() -> "UserFiles":
        import_path = [Path(folder).resolve() for folder in sys.path]
        code = active_code()
        files = {file for files in _user_modules().values() for file in files}
        checksums = {file: _checksum(file) for file in files - set(code.sources if code else ())}
        return UserFiles(Path.cwd(), import_path, checksums=checksums, code=code)

    def copied(self) -> "UserFiles":
        """With the working directory, and each folder of the user's modules, sent along."""
        used = self.code_folders()
        folders = list(dict.fromkeys([self.directory, *used]))
        outermost = [f for f in folders if not any(other in f.parents for other in folders)]
        copies = {folder: Path(f"rlrun-{i}") for i, folder in enumerate(outermost)}
        moved = UserFiles(self.directory, [], copies).moved
        code = self.code and self.code.moved(moved)
        return UserFiles(moved(self.directory), list(map(moved, used)), copies, code=code)

    def code_folders(self) -> list[Path]:
        """Those on the import path from which the user's modules came."""
        homes = _user_modules()
        return [folder for folder in dict.fromkeys(self.import_path) if folder in homes]

    def moved(self, path: Path) -> Path:
        """Where a worker finds what is at the absolute `path` here."""
        for folder, copy in self.copies.items():
            if path.is_relative_to(folder):
                return copy / path.relative_to(folder)
        return path

    def files(self) -> dict[Path, Path]:
        """What to send, and where each file goes."""
        files, size = {}, 0
        for folder in self.copies:
            for path in _worth_sending(folder):
                files[path] = self.moved(path)
                size += path.stat().st_size
                if size > MOST_BYTES or len(files) > MOST_FILES:
                    raise InputError(
                        f"{folder} holds too much to send to the cluster: over "
                        f"{MOST_BYTES // 10**6} MB or {MOST_FILES:,} files. Start from a smaller "
                        "folder, or set sampler.send_files=false if every node has the same paths."
                    )
        return files

    def enter(self) -> Path:
        """Make this the present process's. Returns the directory that it was in."""
        root = Path.cwd()
        sys.path += [path for p in self.import_path if (path := str(root / p)) not in sys.path]
        with suppress(OSError):  # another machine need not have it, if nothing there is used
            os.chdir(root / self.directory)
        if self.code:
            self.code.moved(root.joinpath).take_over()
        for file, checksum in self.checksums.items():
            if _checksum(file) not in (checksum, None):
                log.warning(
                    "%s has changed since the run began, and a new worker sees the new version. "
                    "To keep from mixing the two, stop the run and resume it.",
                    file,
                )
        return root


def _user_modules() -> dict[Path, list[Path]]:
    """The files of imported modules that no installer put in place, by the folder they are from."""
    homes: dict[Path, list[Path]] = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        own = name.partition(".")[0] in ("rlrun", "__main__", "__mp_main__")
        if isinstance(file, str) and (path := Path(file)).is_absolute() and not own:
            homes.setdefault(home(name, path), []).append(path)
    resolved = {folder.resolve(): files for folder, files in homes.items()}
    return {folder: files for folder, files in resolved.items() if not is_installed(str(folder))}


def _checksum(file: Path) -> int | None:
    """None if it is in an archive, or not on this machine."""
    return None if (content := read(file)) is None else zlib.crc32(content)


def _worth_sending(folder: Path) -> Iterator[Path]:
    """Everything but hidden files, caches, runs and Python environments."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        apart = {"run.json", "pyvenv.cfg", "conda-meta"}.intersection([*names, *folders])
        circular = here.is_symlink() and here.parent.resolve().is_relative_to(here.resolve())
        if here != folder and (apart or circular):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        paths = (here / name for name in names if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and os.access(path, os.R_OK))
