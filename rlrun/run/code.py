"""A run's copy of the user's source, and the choice between that and the files as they are now."""

import hashlib
import json
import logging
import os
import re
import shutil
import signal
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from rlrun.config.settings import Version
from rlrun.errors import InputError
from rlrun.files import replacing, sync, write_whole
from rlrun.importer import UserCode
from rlrun.run.directory import CODE
from rlrun.source import digest, fingerprint, is_installed, read

log = logging.getLogger(__name__)

SWEEP = "sweep"  # in place of a fingerprint, which each of its jobs takes of what it uses


# A crash, a refusal, or a bad value from a step, has no line to name. To be killed is not to crash.
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)
_UNPLACED = re.compile(
    rf"died of signal ({'|'.join(map(str, _FAULTS))}) |exited with status"
    r"|at step [\d,]+ of environment"
)
ANY_FILE = "*"

# How a command asks for the current code, by how it gives its trust.
_CURRENT = {
    "trust=true": "code=current",
    "--trust": "--code=current",
    "trust=True": 'code="current"',
}


@dataclass(frozen=True)
class CodeStore:
    """The code that a run or a sweep has saved: sources, and an index of them for each version."""

    owner: Path

    def _path(self, version: str, name: str) -> Path:
        """A sweep's are hidden files, so that every folder in it is a job."""
        name = Path(name).name
        return self.owner / f".{CODE}.{name}" if version == SWEEP else self.owner / CODE / name

    def _index(self, version: str) -> Path:
        return self._path(version, f"{version}.json")

    def holds(self, version: str) -> bool:
        return self._index(version).is_file()

    def read(self, version: str) -> UserCode:
        try:
            index = json.loads(self._index(version).read_bytes())
            sources = {
                Path(file): self._path(version, copy).read_bytes()
                for file, copy in index["files"].items()
            }
            for file, copy in index["files"].items():
                if copy != _copy_name(Path(file), sources[Path(file)]):
                    raise ValueError(f"{copy} has been edited")
            places = {name: Path(file) for name, file in index["modules"].items()}
            return UserCode(Path(index["directory"]), index["import_path"], places, sources)
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(
                f"The code saved in {self.owner} is damaged ({error}). Restore it from a copy, or "
                "use your files as they are now with code=current."
            ) from None

    def write(self, version: str, code: UserCode) -> None:
        copies = {file: _copy_name(file, source) for file, source in code.sources.items()}
        index = {
            "directory": str(code.directory),
            "import_path": code.import_path,
            "modules": {name: str(file) for name, file in code.places.items() if file in copies},
            "files": {str(file): copy for file, copy in copies.items()},
        }
        text, path = json.dumps(index, indent=2) + "\n", self._index(version)
        for file, copy in copies.items():
            if read(self._path(version, copy)) != code.sources[file]:
                write_whole(self._path(version, copy), code.sources[file])
        if read(path) != text.encode() or not self.was_written_here(version):
            with replacing(path) as out:
                out.write(text)
            path.with_suffix(".seal").write_text(_seal(path))
            sync(path.parent)

    def was_written_here(self, version: str) -> bool:
        """By this user's rlrun, in this very file. No archive or copy can give a file its seal."""
        path = self._index(version)
        if not path.is_file() or path.stat().st_uid != os.getuid():
            return False
        return read(path.with_suffix(".seal")) == _seal(path).encode()

    def files(self) -> list[Path]:
        return [path for path in (self.owner / CODE).glob("*") if path.suffix in (".py", ".json")]

    def copy_to(self, owner: Path) -> None:
        for path in self.files():
            (owner / CODE).mkdir(exist_ok=True)
            shutil.copyfile(path, owner / CODE / path.name)


def _copy_name(file: Path, source: bytes) -> str:
    return f"{file.stem[:100]}.{hashlib.sha256(source).hexdigest()[:20]}.py"


def _seal(path: Path) -> str:
    status = path.stat()
    return f"{status.st_ino} {status.st_ctime_ns}\n"


@dataclass
class RunCode:
    """The code that one command uses."""

    code: UserCode = field(default_factory=UserCode)
    version: str | None = None  # its fingerprint; until `settle`, that of the saved code
    saved: UserCode | None = None
    foreign: bool = False  # whether `saved` is not trusted, and so only there to compare with
    refusal: str | None = None  # of other code than that

    @staticmethod
    def open(
        owner: Path,
        record: Mapping[str, Any],
        wanted: Version | Literal["frozen"] | None,
        *,
        trusted: bool,
        names_code: bool,
        import_path: Sequence[str] = (),
        remedy: str = "trust=true",
    ) -> "RunCode":
        """The code of the run or sweep in `owner`, by the `code` and other fields of its record.

        With nothing `wanted`, it is the saved code unless the run failed in a file since changed.
        A "frozen" policy has no choice. `names_code` says whether the config names outside code.
        """
        store, version = CodeStore(owner), record.get("code") and str(record["code"])
        saved = None
        try:
            saved = store.read(version) if version else None
        except InputError:
            if wanted != "current" and names_code:
                raise
        present = UserCode(import_path=list(import_path))
        if not (trusted or (version and store.was_written_here(version))):
            if not names_code:  # so the directory can give it data, but never a module
                present.directory = _home(owner, record, None)
            refusal = (
                f"Your files differ from the copy in {owner}, which was not made "
                f"here. To run that copy, add {remedy}. To take yours, add {_CURRENT[remedy]}."
            )
            return RunCode(present, version, saved, True, None if wanted == "current" else refusal)

        directory = _home(owner, record, saved)
        if directory != Path.cwd():
            log.info("Its code and data files are those of %s.", directory)
        if saved is None:
            folders = [*record.get("import_path", []), *import_path] if trusted else import_path
            return RunCode(UserCode(directory, list(folders)), version)
        saved = _moved(saved, directory)
        code = UserCode(
            directory, [*saved.import_path, *import_path], dict(saved.places), dict(saved.sources)
        )
        changed = [file for file, source in saved.sources.items() if _edited(file, source)]
        failed_in = record.get("failed_in") or ()
        mended = any(file.name in failed_in or ANY_FILE in failed_in for file in changed)
        if wanted == "current" or (wanted is None and mended):
            code.sources.clear()
            if changed:
                why = "" if wanted else ", since the run failed"
                log.info("Taking the edit to %s%s.", _listed(changed), why)
        elif changed:
            advice = f" To take the edit, add {_CURRENT[remedy]}." * (wanted != "frozen")
            log.warning(
                "%s has changed since %s took a copy, and that copy is used.%s",
                *(_listed(changed), owner, advice),
            )
        return RunCode(code, version, saved)

    def settle(self) -> None:
        """Once the parts are built, and while the code is active: which version is this?"""
        code = self.code
        code.gather()
        used = {file: code.sources[file] for file in code.used.values()}
        known = set(map(digest, self.saved.sources.values())) if self.saved else set()
        same = self.version and known.issuperset(map(digest, used.values()))
        if not same and self.refusal and self.saved:
            raise InputError(self.refusal)
        if not same or self.version == SWEEP:
            self.version, self.saved = fingerprint(used.values()) if used else None, None
        elif self.foreign:
            self.saved = None

    def write(self, owner: Path) -> None:
        """Again at any time, to add the modules that were imported since."""
        code = self.code
        if self.version is None:
            return
        code.gather()
        places, sources = dict(code.used), {f: code.sources[f] for f in code.used.values()}
        if self.saved:
            places, sources = self.saved.places | places, self.saved.sources | sources
        folders = list(dict.fromkeys(code.import_path))
        if sources:
            kept = replace(code, import_path=folders, places=places, sources=sources)
            CodeStore(owner).write(self.version, kept)


def whereabouts(code: UserCode, owner: Path) -> dict[str, str]:
    """For the record. The second finds the directory again if it moves with `owner`."""
    relative = os.path.relpath(code.directory, owner.resolve())
    return {"directory": str(code.directory), "directory_from_here": relative}


def files_in(error: BaseException) -> list[str]:
    """The user's files that it passed through, by name alone: a worker's may lie elsewhere."""
    text = "".join(traceback.format_exception(error))
    if isinstance(error, InputError) or _UNPLACED.search(text):
        return [ANY_FILE]
    files = re.findall(r'File "(.+\.py)", line', text)
    return sorted({Path(file).name for file in files if not is_installed(file)})


def _home(owner: Path, record: Mapping[str, Any], saved: UserCode | None) -> Path:
    """Where the run was launched. If that has gone: where it moved with the run, or else here."""
    earlier = record.get("import_path") or [""]  # earlier releases put the directory first
    if os.path.isdir(directory := str(record.get("directory") or earlier[0])):  # noqa: PTH112
        return Path(directory).resolve()
    if saved and "directory_from_here" in record:
        beside = (owner.resolve() / str(record["directory_from_here"])).resolve()
        files = _moved(saved, beside).sources
        if any(file.is_relative_to(beside) and file.is_file() for file in files):
            return beside
    if directory:
        log.warning("%s has gone, so the working directory takes its place.", directory)
    return Path.cwd()


def _moved(code: UserCode, directory: Path) -> UserCode:
    def move(path: Path) -> Path:
        inside = path.is_relative_to(code.directory)
        return directory / path.relative_to(code.directory) if inside else path

    return code.moved(move)


def _edited(file: Path, source: bytes) -> bool:
    return (now := read(file)) is not None and digest(now) != digest(source)


def _listed(files: list[Path]) -> str:
    return ", ".join(map(str, files[:3])) + f" and {len(files) - 3} more" * (len(files) > 3)
