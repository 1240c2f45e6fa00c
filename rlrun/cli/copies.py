"""A run's own copies of what it takes from elsewhere: its expert, and its frozen policy."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rlrun.cli.keys import Config
from rlrun.cli.trust import admit
from rlrun.errors import InputError
from rlrun.files import sync
from rlrun.run.directory import COPIES, RunDirectory


@dataclass
class Copies:
    """A new run gathers them here until it has a folder. From then on it reads only those."""

    run: RunDirectory | None = None  # the one being opened or continued
    trusted: bool = False
    remedy: str = "trust=true"
    import_path: Sequence[str] = ()  # where the user's own code is
    gathered: dict[Path, bytes] = field(default_factory=dict)
    need_trust: bool = False  # whether a copy names code outside rlrun

    def find(self, name: str) -> Path | None:
        """None for a new run."""
        if self.run is None:
            return None
        if not (path := self.run.path / COPIES / name).exists():
            raise InputError(f"{path} is missing, and the run needs it. Restore it from a backup.")
        return path

    def admit(self, run: RunDirectory, config: Config) -> None:
        admit(run, config, trusted=self.trusted, remedy=self.remedy)

    def write(self, run: RunDirectory) -> None:
        if self.run == run:
            return
        folder, files = run.path / COPIES, self.gathered
        if self.run:
            source = self.run.path / COPIES
            files = {
                p.relative_to(source): p.read_bytes() for p in source.rglob("*") if p.is_file()
            }
        shutil.rmtree(folder, ignore_errors=True)  # of a launch that died before it had a config
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        for path in [*folder.rglob("*"), folder] if files else []:
            sync(path)
