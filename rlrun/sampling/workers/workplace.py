"""Where a worker finds the user's code and data: in place, or in copies sent to its machine."""

import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rlrun.errors import InputError

MOST_BYTES = 200_000_000
MOST_FILES = 20_000


@dataclass(frozen=True)
class Workplace:
    """A relative path starts from the worker's first directory, which holds the copies."""

    directory: Path
    import_path: list[Path]
    copies: dict[Path, Path] = field(default_factory=dict)  # where each sent folder goes

    @staticmethod
    def here() -> "Workplace":
        return Workplace(Path.cwd(), [Path(folder).resolve() for folder in sys.path])

    def copied(self) -> "Workplace":
        """With the working directory, and each folder of the user's modules, sent along."""
        used = _user_folders(self.import_path)
        folders = list(dict.fromkeys([self.directory, *used]))
        outermost = [f for f in folders if not any(other in f.parents for other in folders)]
        copies = {folder: Path(f"rlrun-{i}") for i, folder in enumerate(outermost)}
        moved = Workplace(self.directory, [], copies).moved
        return Workplace(moved(self.directory), list(map(moved, used)), copies)

    def has_user_code(self) -> bool:
        return bool(_user_folders(self.import_path))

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
        return root


def _user_folders(import_path: list[Path]) -> list[Path]:
    """Those folders of the path from which a module came that no installer put there."""
    homes: set[Path] = set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        own = name.partition(".")[0] in ("rlrun", "__main__", "__mp_main__")
        if isinstance(file, str) and Path(file).is_absolute() and not own:
            depth = name.count(".") + (Path(file).stem == "__init__")
            homes.update(Path(file).parents[depth : depth + 1])
    homes = {home.resolve() for home in homes}
    installed = [str(Path(os.__file__).parent), *site.getsitepackages(), site.getusersitepackages()]
    return [
        folder
        for folder in dict.fromkeys(import_path)
        if folder in homes and not any(folder.is_relative_to(Path(p).resolve()) for p in installed)
    ]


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
