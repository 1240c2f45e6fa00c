"""A run's own copies of what it takes from elsewhere: its expert, and its frozen policy."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from rlrun.config.keys import Config
from rlrun.config.settings import Version
from rlrun.config.trust import outside_code, refuse_code
from rlrun.envs.profile import EnvProfile
from rlrun.errors import InputError
from rlrun.files import sync
from rlrun.run.code import RunCode
from rlrun.run.directory import COPIES, RunDirectory
from rlrun.run.history import code_record
from rlrun.secrets import read_variables


@dataclass
class RunAssets:
    """A new run gathers them here until it has a folder. From then on it reads only those."""

    run: RunDirectory | None = None  # the one being opened or continued
    trusted: bool = False
    remedy: str = "trust=true"
    import_path: Sequence[str] = ()  # where the user's own code is
    code: Version | None = None  # which version of an expert's code the user has asked for
    gathered: dict[Path, bytes] = field(default_factory=dict)
    need_trust: bool = False  # whether a copy names code outside rlrun
    profile: EnvProfile | None = None  # to build the environment with, in place of the run's

    def find(self, name: str) -> Path | None:
        """None for a new run."""
        if self.run is None:
            return None
        if not (path := self.run.path / COPIES / name).exists():
            raise InputError(f"{path} is missing, and the run needs it. Restore it from a backup.")
        return path

    def admit(self, run: RunDirectory, config: Config) -> None:
        if not self.trusted:
            refuse_code(run.path, outside_code(config), self.remedy)
        read_variables(config)

    def code_of(
        self,
        run: RunDirectory,
        epoch: int | None,
        config: Config,
        wanted: Version | Literal["frozen"],
    ) -> RunCode:
        """The code that made a checkpoint of `run`, for building the parts in `config`."""
        self.admit(run, config)
        return RunCode.open(
            run.path,
            code_record(run, epoch),
            wanted,
            trusted=self.trusted,
            names_code=bool(outside_code(config)),
            import_path=self.import_path or [str(Path.cwd())],
            remedy=self.remedy,
        )

    def borrowing_code(
        self, run: RunDirectory, epoch: int, config: Config
    ) -> AbstractContextManager[None]:
        """Puts the code of another run in force, if the parts in `config` need it."""
        if not outside_code(config):
            return nullcontext()
        return self.code_of(run, epoch, config, "frozen").code.active()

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
