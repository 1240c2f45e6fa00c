"""A sweep's own copy of the user's code, from which each of its jobs begins."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.errors import InputError
from rlrun.importer import UserCode
from rlrun.run.code import ANY_FILE, SWEEP, CodeStore, RunCode
from rlrun.run.directory import RunDirectory
from rlrun.run.job import Job
from rlrun.run.messages import showing_messages
from rlrun.source import read
from rlrun.sweep.record import SweepRecord


def open_sweep_code(folder: Path | None, job: Job, failed_in: list[str]) -> RunCode:
    """For a `job` that has not begun. An edit to a file among `failed_in` is taken."""
    try:
        record = SweepRecord.read(folder) if folder else None
    except InputError:  # there is none yet, or it is damaged and this command mends it
        record = None
    if not (folder and record):
        return job.open_code(None)
    fields = {
        "code": SWEEP if CodeStore(folder).holds(SWEEP) else None,
        "import_path": record.import_path,
        "failed_in": failed_in,
    }
    return job.open_code_in(folder, record.whereabouts | fields)


def refreshed(folder: Path, job: Job) -> UserCode | None:
    """The sweep's copy as its files are now, if it is to take an edit."""
    with showing_messages(quiet=True):  # each job speaks for itself
        own = open_sweep_code(folder, job, failures(folder))
    if own.foreign or not own.saved or own.code.sources:
        return None
    own.code.sources = {file: read(file) or old for file, old in own.saved.sources.items()}
    return own.code


def failures(folder: Path | None) -> list[str]:
    """The files in which jobs have failed. Once one has finished, the rest are to match that."""
    records = [record_of(path.parent) for path in folder.glob("*/run.json")] if folder else []
    if any(record.get("status") == "finished" for record in records):
        return []
    if records and not any("command" in record for record in records):
        return [ANY_FILE]  # each failed before it began
    return [name for record in records for name in record.get("failed_in", ())]


def record_of(job_folder: Path) -> dict[str, Any]:
    with suppress(InputError):
        return RunDirectory(job_folder).record()
    return {}


def joined(parts: list[UserCode]) -> UserCode:
    """All that the checked jobs imported."""
    code = UserCode(parts[0].directory)
    for part in parts:
        code.import_path += [f for f in part.import_path if f not in code.import_path]
        code.places, code.sources = part.places | code.places, part.sources | code.sources
    return code
