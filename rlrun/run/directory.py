"""A run's folder: its config, its record and its lock."""

import itertools
import json
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock
import yaml

import rlrun
from rlrun.config.keys import GROUPS
from rlrun.errors import InputError
from rlrun.files import TEMPORARY, replacing, typed_path
from rlrun.run.upgrade import upgrade_config, upgrade_record
from rlrun.secrets import remember

FORMAT_VERSION = 2  # of the whole folder, checkpoints included; see docs/checkpoints.md
PROGRESS, EPISODES = "progress.csv", "episodes.csv"
LOG = "run.log"
CHECKPOINTS, VIDEOS = "checkpoints", "videos"
MANIFEST = "manifest.json"  # of a checkpoint
CODE = "code"  # the folder of the run's copy of the user's source
COPIES = "copies"  # the folder of what a run has taken from elsewhere
_PACKAGES = ("gymnasium", "hydra-core", "mujoco", "numpy", "torch")
RUNS = Path("runs")
_LOCK = ".lock"


def slug(text: str, length: int) -> str:
    """`text` as part of a file name that no shell needs quoted."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-.")[:length]


def new_folder(name: str, runs: Path = RUNS) -> Path:
    """Make `runs/NAME-1`, or the first of `runs/NAME-2`, ... that is free."""
    with writable(runs):
        runs.mkdir(exist_ok=True)
        for number in itertools.count(1):
            with suppress(FileExistsError):
                (path := runs / f"{name}-{number}").mkdir()
                break
    return path


@contextmanager
def writable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {path}: {error.strerror}. Choose another place with run_dir=."
        ) from None


def check_format(found: int, where: Path) -> None:
    if found > FORMAT_VERSION:
        raise InputError(
            f"{where} has format version {found}, and this rlrun reads up to {FORMAT_VERSION}. "
            "Upgrade rlrun."
        )


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    @staticmethod
    def find(path: Path) -> tuple["RunDirectory", int | None]:
        """The run at `path`, or around it; and if `path` is a checkpoint, its epoch."""
        path = typed_path(path, "The run")
        whole = path.resolve()
        named = re.fullmatch(r"epoch_(\d+)", whole.name)
        if named and whole.parent.name == CHECKPOINTS:
            run = (path if path.parent.name == CHECKPOINTS else whole).parent.parent
            return RunDirectory.find(run)[0], int(named[1])
        try:
            if RunDirectory(path).exists():
                return RunDirectory(path), None
            if not path.exists():
                raise InputError(f"There is no run at {path}: the folder does not exist.")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if cause := RunDirectory(path).early_failure():
            raise InputError(f"{path} failed before it began: {cause}\nResume its sweep instead.")
        near = [*path.parents[:3], *sorted(record.parent for record in path.glob("*/run.json"))]
        hint = next((f" Did you mean {run}?" for run in near if RunDirectory(run).exists()), "")
        raise InputError(f"{path} is not a run: it lacks run.json or config.yaml.{hint}")

    def exists(self) -> bool:
        return (self.path / "run.json").is_file() and (self.path / "config.yaml").is_file()

    def early_failure(self) -> str | None:
        """Why a sweep's job failed before it had begun, if it did. It has a record alone."""
        with suppress(InputError):
            never_began = not self.exists() and self.is_vacant()
            return self.record().get("error") if never_began else None
        return None

    def epochs(self) -> list[int]:
        """Of its checkpoints, whole or not."""
        folders = (self.path / CHECKPOINTS).glob("epoch_*")
        numbers = (path.name.removeprefix("epoch_") for path in folders)
        return sorted(int(number) for number in numbers if number.isdecimal())

    def checkpoint(self, epoch: int) -> Path:
        return self.path / CHECKPOINTS / f"epoch_{epoch:06d}"

    def identity(self) -> tuple[int, int] | None:
        """What tells this folder from another that has taken its name."""
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def is_vacant(self) -> bool:
        """Whether there is nothing here, or only what a launch leaves before it has a config."""
        if not self.path.is_dir():
            return not self.path.exists()
        names = {path.name for path in self.path.iterdir()}
        leftovers = {_LOCK, CODE, COPIES, "run.json"}
        leftovers |= {"run.json" + TEMPORARY, "config.yaml" + TEMPORARY}
        return not names or (_LOCK in names and names <= leftovers)

    def check_vacant(self) -> None:
        if not self.is_vacant():
            raise InputError(f"{self.path} already holds something else. Choose another run_dir.")

    def holds_another(self, differences: str) -> InputError:
        return InputError(f"{self.path} holds another run: {differences}. Choose another run_dir.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder if need be, and keep other processes out of it."""
        lock = filelock.FileLock(self.path / _LOCK)
        try:
            with writable(self.path):
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    lock.acquire(blocking=False)
                except filelock.Timeout:
                    raise InputError(
                        f"Another process is training in {self.path}. Stop it, or wait for it."
                    ) from None
            yield
        finally:
            lock.release()

    def config(self) -> dict[str, Any]:
        record = self.record()  # first, since a later release's config could mean anything
        config = self._read("config.yaml", GROUPS)
        upgrade_config(config, record.get("upgrades", 0))
        remember(config)
        return config

    def record(self) -> dict[str, Any]:
        record = self._read("run.json", ())
        if not isinstance(found := record.get("format_version"), int):
            raise self._damaged("run.json", "it has no format_version")
        check_format(found, self.path)
        upgrade_record(record)
        return record

    def _read(self, name: str, sections: tuple[str, ...]) -> dict[str, Any]:
        parse: Any = json.loads if name.endswith(".json") else yaml.safe_load
        try:
            content = parse((self.path / name).read_bytes())
            if not isinstance(content, dict):
                raise ValueError("it holds no settings")
            if missing := [key for key in sections if not isinstance(content.get(key), dict)]:
                raise ValueError(f"it has no {missing[0]} section")
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise self._damaged(name, " ".join(str(error).split())) from None
        return content

    def _damaged(self, name: str, cause: str) -> InputError:
        return InputError(f"{self.path / name} is damaged ({cause}). Restore it from a copy.")

    def describe(self, config: dict[str, Any], record: dict[str, Any]) -> None:
        """Write what is about to run. The config goes last: once it is there, so is the run."""
        versions = {"rlrun": rlrun.__version__, "python": platform.python_version()}
        versions |= {package: version(package) for package in _PACKAGES}
        own = {"format_version": FORMAT_VERSION, "status": "running", "versions": versions}
        self._write_record(record | own)
        with replacing(self.path / "config.yaml") as file:
            yaml.safe_dump(config, file, sort_keys=False, allow_unicode=True)

    def note(self, **fields: Any) -> None:
        self._write_record(self.record() | fields)

    def _write_record(self, record: dict[str, Any]) -> None:
        with replacing(self.path / "run.json") as file:
            file.write(json.dumps(record, indent=2) + "\n")
