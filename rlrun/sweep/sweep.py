"""`rlrun -m`: one job for each combination of values, through Hydra's sweepers and launchers."""

import itertools
import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import IntervalSweep, Override

import rlrun
from rlrun.config.compose import Loader, config_errors
from rlrun.config.overrides import parse, quoted
from rlrun.config.trust import outside_code
from rlrun.errors import InputError, RunError, TooLittleMemory
from rlrun.files import TEMPORARY, typed_path
from rlrun.importer import UserCode
from rlrun.run.code import SWEEP, CodeStore, RunCode, whereabouts
from rlrun.run.directory import RunDirectory, new_folder, writable
from rlrun.run.job import Job
from rlrun.run.messages import as_argument, program, resume_command, showing_messages
from rlrun.secrets import read_variables, redacted
from rlrun.sweep.code import failures, joined, open_sweep_code, record_of, refreshed
from rlrun.sweep.job import Naming, Outcome, SweepTask, has_finished
from rlrun.sweep.launchers import SweepLauncher, runs_elsewhere
from rlrun.sweep.process import in_own_process
from rlrun.sweep.record import RECORD, SweepRecord
from rlrun.sweep.status import JobStatus, table

log = logging.getLogger(__name__)

_HYDRAS_RECORD = "multirun.yaml"
MOST_JOBS = 10_000
_CHECKED_JOBS = 50  # are built in advance, spread over the sweep, to find bad input early


def sweep(record: SweepRecord) -> Path:
    loader = Loader(record.config_dir)
    config = loader.compose(record.config_name, record.overrides, sweep=True)
    sweeper = config.hydra.sweeper
    is_grid = sweeper._target_.endswith(".BasicSweeper")
    with config_errors():
        run_dir, objective = config.get("run_dir"), str(config.get("objective"))
        params = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
    latest = {o.key_or_group: o for o in parse([*params, *record.overrides])}
    naming = Naming(frozenset(key for key, o in latest.items() if not o.is_sweep_override()))
    folder = None if run_dir is None else typed_path(run_dir, "run_dir")
    swept = [key for key, o in latest.items() if o.is_sweep_override()]
    record = replace(record, swept=swept)
    if folder:
        record.check_replaces(folder)
    with showing_messages():
        plan = _plan(loader, list(latest.values()), is_grid=is_grid)
        elsewhere = runs_elsewhere(config.hydra.launcher)
        code = _check_jobs(loader, record, plan, naming, folder, elsewhere, is_grid=is_grid)
        folder = _prepare(folder)
        _warn_of_earlier_jobs(folder)
        batch = len(plan) if is_grid else sweeper.get("n_jobs") or MOST_JOBS
        launcher = SweepLauncher.of(config.hydra.launcher, folder, batch)
        names = list(dict.fromkeys(map(naming.name, plan))) if is_grid else None
        outcomes: list[Outcome] = []
        try:
            with launcher.around_sweep():
                with writable(folder):
                    _write(record, code, folder)
                log.info("Writing the sweep to %s", folder)
                task = SweepTask(folder, naming, loader, launcher, record.import_path)
                try:
                    outcomes = _run(record, task)
                finally:
                    _redact(folder / _HYDRAS_RECORD)
                    statuses = _statuses(folder, names, outcomes, objective)
                    log.info("\n%s\n", table(statuses, objective))
            _check_ending(folder, statuses)
        except (KeyboardInterrupt, RunError) as error:
            command = resume_command(folder, needs_trust=bool(record.outside_code()))
            error.add_note(f"To go on with the whole sweep:\n  {command}")
            raise
        log.info("The sweep has finished. Compare its jobs with:")
        log.info("  %s report %s", program(), as_argument(folder))
    return folder


def _plan(loader: Loader, overrides: list[Override], *, is_grid: bool) -> list[list[str]]:
    """Each job's words. A search chooses its own as it goes, so for that these are its corners."""
    grid: list[list[str]] = []
    for override in overrides:
        key, override.config_loader = override.get_key_element(), loader
        if isinstance(ends := override.value(), IntervalSweep):
            if is_grid:
                raise InputError(f"{override.input_line} needs hydra/sweeper=optuna.")
            values = [str(ends.start), str(ends.end)]
        elif override.is_discrete_sweep():
            with config_errors():
                values = list(itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1))
            if not values:
                raise InputError(f"{override.input_line} gives no values.")
        else:
            values = [override.get_value_element_as_str()]
        if not is_grid:  # few enough for any number of keys
            few = math.prod(map(len, grid)) < 4
            values = list(dict.fromkeys([values[0], values[-1]] if few else values[:1]))
        grid.append([f"{key}={value}" for value in values])
    if math.prod(map(len, grid)) > MOST_JOBS:
        raise InputError(f"A sweep may have at most {MOST_JOBS:,} jobs. Split it into several.")
    return [list(words) for words in itertools.product(*grid)]


def _check_jobs(
    loader: Loader,
    record: SweepRecord,
    plan: list[list[str]],
    naming: Naming,
    folder: Path | None,
    elsewhere: bool,
    *,
    is_grid: bool,
) -> UserCode | None:
    """Returns the code for the jobs that have not begun, if there are any."""
    first: RunCode | None = None
    parts = []
    for words in plan[:: math.ceil(len(plan) / _CHECKED_JOBS)]:
        composed = loader.compose_job(words, record.config_name)
        run = RunDirectory(folder / naming.name(words)) if folder and is_grid else None
        job = Job.composed(composed, words, record.import_path, run.path if run else None)
        if run and has_finished(run, job.config):
            continue
        run = run if run and run.exists() else None
        try:
            if run is None:
                first = first or open_sweep_code(folder, job, failures(folder))
            check = partial(_check_job, job, run, None if run else first, elsewhere)
            if part := in_own_process(check, job.config, if_it_dies=lambda how: None):
                parts.append(part)
        except InputError as error:
            own = " ".join(f"{key}={value}" for key, value in naming.swept(words).items())
            raise InputError(f"In the job {own}:\n{error}" if own else str(error)) from None
    if folder and not parts and CodeStore(folder).holds(SWEEP):  # for jobs that are added later
        return refreshed(folder, job)
    return joined(parts) if parts else None


def _check_job(
    job: Job, run: RunDirectory | None, first: RunCode | None, elsewhere: bool
) -> UserCode | None:
    """Raises for bad input. A failure or a crash is for that job to report, in its turn.

    Returns `first`, the code of a job that has not begun, with all that this one has imported.
    """
    from rlrun.run.build import assemble

    if elsewhere and job.config.get("device") == "cuda":
        job.config["device"] = "cpu"
    with showing_messages(quiet=True):
        read_variables(job.config)
        code = first or job.open_code(run)
        code.code.import_path += job.import_path * bool(outside_code(job.config))
        assets = job.assets(run and RunDirectory(code.code.reach(run.path)))
        with code.code.active():
            try:
                with assemble(job.config, assets):
                    code.settle()
            except TooLittleMemory:
                if not elsewhere:
                    raise
            except InputError:
                raise
            except Exception:
                pass
            code.code.gather()
    return first.code if first else None


def _write(record: SweepRecord, code: UserCode | None, folder: Path) -> None:
    """The record goes first, since it makes the folder a sweep's."""
    place: dict[str, str] = {}
    with suppress(InputError):
        place = SweepRecord.read(folder).whereabouts
    if code and (code.sources or record.outside_code()):
        place = whereabouts(code, folder)
    replace(record, whereabouts=place).write(folder)
    if code and code.sources:
        CodeStore(folder).write(SWEEP, code)


def _redact(path: Path) -> None:
    with suppress(OSError):
        if (text := redacted(whole := path.read_text(encoding="utf-8"))) != whole:
            path.write_text(text, encoding="utf-8")


def _prepare(folder: Path | None) -> Path:
    if folder is None:
        return new_folder("sweep")
    with writable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()} - {".locks", RECORD + TEMPORARY}
    if names and not names & {RECORD, _HYDRAS_RECORD}:
        raise InputError(f"{folder} holds something other than a sweep. Choose another run_dir.")
    return folder


def _warn_of_earlier_jobs(folder: Path) -> None:
    """A job that has not begun has no saved defaults to keep."""
    releases = {record_of(path.parent).get("first_release") for path in folder.glob("*/run.json")}
    if earlier := sorted(map(str, releases - {rlrun.__version__, None})):
        log.warning(
            "The jobs here that rlrun %s began keep its defaults and tuned settings. New jobs take "
            "those of %s, so their scores may not be comparable.",
            " and ".join(earlier),
            rlrun.__version__,
        )


def _run(record: SweepRecord, task: SweepTask) -> list[Outcome]:
    """Empty for a search, whose sweeper keeps the outcomes to itself."""
    place = [f"hydra.sweep.dir={quoted(str(task.folder))}", "hydra.sweep.subdir=."]
    hydra = task.loader.hydra
    try:
        with config_errors():
            batches: Any = hydra.multirun(record.config_name, task, record.overrides + place)
    except InputError:
        raise
    except Exception as error:  # such as a launcher's worker that died, or a search with no result
        raise RunError(f"The sweep could not go on: {str(error).strip()}") from None
    return [job.return_value for batch in batches or [] for job in batch]


def _statuses(
    folder: Path, names: list[str] | None, outcomes: list[Outcome], objective: str
) -> list[JobStatus]:
    """In the order of `names`, or else every job in the folder, with the best first."""
    found = names or sorted(record.parent.name for record in folder.glob("*/run.json"))
    errors = {
        name: cause for name in found if (cause := RunDirectory(folder / name).early_failure())
    }
    errors |= {outcome.folder.name: outcome.error for outcome in outcomes if outcome.error}
    statuses = [JobStatus.of(folder / name, objective) for name in found]
    if not names:
        statuses.sort(key=lambda s: math.inf if s.score is None else -s.score)
    return [
        replace(s, status="failed", error=errors[s.name]) if s.name in errors else s
        for s in statuses
    ]


def _check_ending(folder: Path, statuses: list[JobStatus]) -> None:
    if statuses and all(record_of(folder / s.name).get("refused") for s in statuses):
        causes = "".join(dict.fromkeys(f"\n  {s.error}" for s in statuses))
        raise InputError(f"Every job was refused, so nothing was trained:{causes}")
    unfinished = [job for job in statuses if job.status != "finished"]
    if faults := [f"\n  {s.name}: {s.error or s.status}" for s in unfinished]:
        raise RunError(f"{len(faults)} of {len(statuses)} jobs failed:{''.join(faults)}")
