"""`rlrun -m`: one job for each combination of values, through Hydra's sweepers and launchers."""

import itertools
import logging
import math
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import IntervalSweep, Override
from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.cli.earlier import warn_of_earlier_jobs
from rlrun.cli.job import Job
from rlrun.cli.program import as_argument, program, resume_command
from rlrun.cli.resume import fixed_differences, holds_another_run
from rlrun.cli.sweep_code import failures, joined, open_sweep_code, record_of, refreshed
from rlrun.config.compose import Loader, config_errors
from rlrun.config.overrides import parse, quoted
from rlrun.config.trust import outside_code
from rlrun.errors import InputError, RunError, TooLittleMemory
from rlrun.files import TEMPORARY, typed_path
from rlrun.importer import UserCode
from rlrun.run.code import SWEEP, CodeStore, RunCode, whereabouts
from rlrun.run.directory import RunDirectory, new_folder, writable
from rlrun.run.messages import showing_messages
from rlrun.secrets import read_variables, redacted
from rlrun.sweep.job import Naming, Outcome, SweepTask, has_finished
from rlrun.sweep.launchers import SweepLauncher, runs_elsewhere
from rlrun.sweep.process import in_own_process
from rlrun.sweep.record import RECORD, SweepRecord
from rlrun.sweep.status import JobStatus, table

log = logging.getLogger(__name__)

_HYDRAS_RECORD = "multirun.yaml"
MOST_JOBS = 10_000
_CHECKED_JOBS = 50  # are built in advance, spread over the sweep, to find bad input early


def sweep(hydra: Hydra, record: SweepRecord, config: DictConfig) -> Path:
    loader, sweeper = hydra.config_loader, config.hydra.sweeper
    assert isinstance(loader, Loader)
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
        warn_of_earlier_jobs(folder)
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
                    outcomes = _run(hydra, record, task)
                finally:
                    _redact(folder / _HYDRAS_RECORD)
                    standings = _standings(folder, names, outcomes, objective)
                    log.info("\n%s\n", table(standings, objective))
            _check_ending(folder, standings)
        except (KeyboardInterrupt, RunError) as error:
            command = resume_command(folder, needs_trust=bool(record.outside_code()))
            error.add_note(f"To go on with the whole sweep:\n  {command}")
            raise
        log.info("The sweep has finished. Compare its jobs with:")
        log.info("  %s report %s", program(), as_argument(folder))
    return folder


def _plan(loader: Loader, overrides: list[Override], *, is_grid: bool) -> list[list[str]]:
    """Each job's words. A search chooses its own as it goes, so for that these are its corners."""
    count, grid = 1, []
    for override in overrides:
        if isinstance(ends := override.value(), IntervalSweep):
            if is_grid:
                raise InputError(f"{override.input_line} needs hydra/sweeper=optuna.")
            (override,) = parse([f"{override.get_key_element()}={ends.start},{ends.end}"])
        override.config_loader = loader
        if override.is_discrete_sweep():
            values = list(itertools.islice(override.sweep_string_iterator(), MOST_JOBS + 1))
            if not values:
                raise InputError(f"{override.input_line} gives no values.")
            if not is_grid:  # few enough for any number of keys
                kept = dict.fromkeys([values[0], values[-1]] if count < 4 else values[:1])
                (override,) = parse([f"{override.get_key_element()}={','.join(kept)}"])
            count *= len(values if is_grid else kept)
        grid.append(override)
    if count > MOST_JOBS:
        raise InputError(f"A sweep may have at most {MOST_JOBS:,} jobs. Split it into several.")
    with config_errors():
        (jobs,) = BasicSweeper.split_arguments(grid, None)
    return jobs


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
        config = loader.load_configuration(record.config_name, words, RunMode.RUN)
        HydraConfig.instance().set_config(config)
        run = RunDirectory(folder / naming.name(words)) if folder and is_grid else None
        job = Job.composed(config, words, loader, record.import_path, run.path if run else None)
        if run and _is_done(run, job):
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
        copies = job.copies(run and RunDirectory(code.code.reach(run.path)))
        with code.code.active():
            try:
                with assemble(job.config, copies):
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


def _is_done(run: RunDirectory, job: Job) -> bool:
    """Refuses a folder that holds another sweep's job of the same name."""
    try:
        if not run.exists():
            return False
        differences = fixed_differences(run.config(), job.config)
    except (InputError, OSError):
        return False  # damaged, which that job will report in its turn
    if differences:
        raise holds_another_run(run, differences)
    return has_finished(run, job.config)


def _prepare(folder: Path | None) -> Path:
    if folder is None:
        return new_folder("sweep")
    with writable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        names = {path.name for path in folder.iterdir()} - {".locks", RECORD + TEMPORARY}
    if names and not names & {RECORD, _HYDRAS_RECORD}:
        raise InputError(f"{folder} holds something other than a sweep. Choose another run_dir.")
    return folder


def _run(hydra: Hydra, record: SweepRecord, task: SweepTask) -> list[Outcome]:
    """Empty for a search, whose sweeper keeps the outcomes to itself."""
    place = [f"hydra.sweep.dir={quoted(str(task.folder))}", "hydra.sweep.subdir=."]
    try:
        with config_errors():
            batches: Any = hydra.multirun(record.config_name, task, record.overrides + place)
    except InputError:
        raise
    except Exception as error:  # such as a launcher's worker that died, or a search with no result
        raise RunError(f"The sweep could not go on: {str(error).strip()}") from None
    return [job.return_value for batch in batches or [] for job in batch]


def _standings(
    folder: Path, names: list[str] | None, outcomes: list[Outcome], objective: str
) -> list[JobStatus]:
    """In the order of `names`, or else every job in the folder, with the best first."""
    found = names or sorted(record.parent.name for record in folder.glob("*/run.json"))
    errors = {
        name: cause for name in found if (cause := RunDirectory(folder / name).early_failure())
    }
    errors |= {outcome.folder.name: outcome.error for outcome in outcomes if outcome.error}
    standings = [JobStatus.of(folder / name, objective) for name in found]
    if not names:
        standings.sort(key=lambda s: math.inf if s.score is None else -s.score)
    return [
        replace(s, status="failed", error=errors[s.name]) if s.name in errors else s
        for s in standings
    ]


def _check_ending(folder: Path, standings: list[JobStatus]) -> None:
    if standings and all(record_of(folder / s.name).get("refused") for s in standings):
        causes = "".join(dict.fromkeys(f"\n  {s.error}" for s in standings))
        raise InputError(f"Every job was refused, so nothing was trained:{causes}")
    unfinished = [standing for standing in standings if standing.status != "finished"]
    if faults := [f"\n  {s.name}: {s.error or s.status}" for s in unfinished]:
        raise RunError(f"{len(faults)} of {len(standings)} jobs failed:{''.join(faults)}")
