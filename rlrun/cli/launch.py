"""Running a job: finding where it goes and what it continues, and recording how it ends."""

import errno
import logging
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

from rlrun.cli import keys
from rlrun.cli.assembly import assemble
from rlrun.cli.earlier import first_release
from rlrun.cli.init_from import initialise
from rlrun.cli.job import Job
from rlrun.cli.program import as_argument, program, resume_command
from rlrun.cli.resume import (
    announce_changes,
    announce_skipping,
    fixed_differences,
    holds_another_run,
    learning_differences,
)
from rlrun.cli.trust import extend_import_path, outside_code
from rlrun.errors import InputError, RunError
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.directory import RunDirectory, new_folder, slug, writable
from rlrun.run.journal import copy_logs
from rlrun.run.loop import Loop
from rlrun.run.messages import log_to, showing_messages

log = logging.getLogger(__name__)


def launch(job: Job) -> Path:
    """Train to the end of the budget, and return the run's folder."""
    with showing_messages(label=job.label), ExitStack() as stack:
        if outside_code(job.config):
            extend_import_path(job.import_path)
        run, source = _destination(job), job.source
        if run and run.exists():
            stack.enter_context(run.locked())
            source, checkpoint = run, _own_checkpoint(job, run)
        else:
            checkpoint = _source_checkpoint(job, source) if source else None

        copies = job.copies(source)
        loop = stack.enter_context(assemble(job.config, copies))
        needs_trust = copies.need_trust or bool(outside_code(job.config))
        initialised = checkpoint is None and job.config.get("init_from") is not None
        in_place = run if run is source else None
        if checkpoint:
            if finished := _restore(job, loop, checkpoint, in_place):
                return finished.path
        elif initialised:
            initialise(loop.algorithm, job.config)

        run = run or RunDirectory(new_folder(_name(job)))
        if not in_place:
            stack.enter_context(run.locked())
            _check_vacant(run)
        _introduce(job, loop, run, source, checkpoint)
        with writable(run.path):
            copies.write(run)
            _fill_folder(job, loop, run, source, checkpoint)
        log_to(run.path / "run.log")
        try:
            loop.run(run, save_first=initialised, live=not job.label)
        except BaseException as error:
            _end_badly(error, loop, run, needs_trust)
        run.note(status="finished", stopped_by=loop.stopped_by)
        if loop.stopped_by:
            log.info("Reached %s.", loop.stopped_by)
        log.info("Finished: %s.", loop.result())
        trust = " --trust" * needs_trust
        log.info("Evaluate it with: %s eval %s%s", program(), as_argument(run.path), trust)
        return run.path


def _destination(job: Job) -> RunDirectory | None:
    """None stands for a new folder under runs/."""
    if job.source:
        newest = job.source_epoch in (None, max(Checkpoints(job.source).epochs(), default=None))
        if job.run_dir is None:
            return job.source if newest else None
        if not newest and job.run_dir.resolve() == job.source.path.resolve():
            raise InputError("An older checkpoint goes on in a new folder. Give another run_dir.")
    if job.run_dir is None:
        return None
    run = RunDirectory(job.run_dir)
    with writable(run.path):
        if not run.exists():
            _check_vacant(run)
    return run


def _check_vacant(run: RunDirectory) -> None:
    if not run.is_vacant():
        raise InputError(f"{run.path} already holds something else. Choose another run_dir.")


def _own_checkpoint(job: Job, run: RunDirectory) -> Checkpoint | None:
    if differences := fixed_differences(run.config(), job.config):
        raise holds_another_run(run, differences)
    return _source_checkpoint(job, run) if run == job.source else Checkpoints(run).last()


def _source_checkpoint(job: Job, source: RunDirectory) -> Checkpoint | None:
    checkpoints = Checkpoints(source)
    return checkpoints.last() if job.source_epoch is None else checkpoints.find(job.source_epoch)


def _restore(
    job: Job, loop: Loop, checkpoint: Checkpoint, in_place: RunDirectory | None
) -> RunDirectory | None:
    """Bring `loop` to the checkpoint. Returns the run, if it has finished and is to stay as it is.

    `in_place` is the run that goes on in its own folder, and None for a fork.
    """
    if not (ended := _spent(loop, checkpoint)):
        loop.restore(checkpoint)
        ended = _rule_met(loop, checkpoint)
    if not ended:
        return None
    if in_place is None:
        raise InputError(ended)
    if _leaves_finished(job, in_place, ended):
        return in_place
    if not loop.stopped_by:
        loop.restore(checkpoint)  # to write what it had left to write
    return None


def _spent(loop: Loop, checkpoint: Checkpoint) -> str | None:
    if loop.settings.progress(checkpoint.epoch, checkpoint.steps) < 1:
        return None
    return (
        f"The budget is {loop.settings.budget}, and {checkpoint.path} is already at step "
        f"{checkpoint.steps:,}. To train on, give a larger n_epochs or total_steps."
    )


def _rule_met(loop: Loop, checkpoint: Checkpoint) -> str | None:
    return loop.stopped_by and (
        f"{checkpoint.path} has reached {loop.stopped_by}. To train on, raise that or make it null."
    )


def _leaves_finished(job: Job, run: RunDirectory, ended: str) -> bool:
    """For a run with no training left. A sweep's words are meant for its other jobs too."""
    finished = run.record().get("status") == "finished"
    if job.swept is None:
        if keys.differences(run.config(), job.config):
            raise InputError(ended)
        if finished:
            log.info("This run has finished. %s", ended)
    elif differences := learning_differences(run.config(), job.config):
        raise InputError(f"{run.path} has ended, and {differences}. {ended}")
    elif finished:
        announce_skipping(run, job.config)
    return finished


def _name(job: Job) -> str:
    env = job.choices.get("env", "gym")
    if env == "gym":
        env = str(job.config["env"]["id"]).rpartition(":")[2]
    name = job.choices.get("experiment") or f"{job.choices.get('algo', 'run')}-{env}"
    return slug(name, 40)


def _introduce(
    job: Job, loop: Loop, run: RunDirectory, source: RunDirectory | None, start: Checkpoint | None
) -> None:
    names = job.choices
    log.info(
        "Training %s on %s for %s, with seed %d.",
        names.get("algo", job.config["algo"]["_target_"]),
        job.config["env"].get("id"),
        loop.settings.budget,
        loop.settings.seed,
    )
    others = (names.get(group, "custom") for group in ("policy", "baseline", "sampler"))
    log.info("Policy: %s. Baseline: %s. Sampler: %s.", *others)
    if "experiment" in names:
        log.info("Recipe: experiment/%s.yaml.", names["experiment"])
    log.info("Tuned overlay: %s.", f"tuned/{names['tuned']}.yaml" if "tuned" in names else "none")
    log.info("Writing to %s", run.path)
    if source:
        log.info("Resuming from %s.", start.path if start else "the start: nothing was saved yet")
        announce_changes(source.config(), job.config)


def _fill_folder(
    job: Job,
    loop: Loop,
    run: RunDirectory,
    source: RunDirectory | None,
    checkpoint: Checkpoint | None,
) -> None:
    """A fork takes its source's checkpoint and logs. Every run gets its config and its record."""
    earlier = source.record() if source else {}
    if source and checkpoint and source is not run:
        Checkpoints(run).adopt(checkpoint)
        copy_logs(source.path, run.path)
    command = shlex.join(["rlrun", *job.command])
    record = {
        "command": earlier.get("command", command),
        "resumed_by": [*earlier.get("resumed_by", []), command] if source else [],
        "first_release": first_release(earlier),
        "choices": job.choices,
        "import_path": list(dict.fromkeys(job.import_path)) if outside_code(job.config) else [],
        "swept": job.swept or earlier.get("swept", {}),
        "has_saved": checkpoint is not None,
        "evaluates_itself": loop.algorithm.evaluates_itself,
    }
    run.describe(job.config, record)


def _end_badly(error: BaseException, loop: Loop, run: RunDirectory, needs_trust: bool) -> NoReturn:
    """Record why the run ended, and pass the error on with what to do next."""
    stopped = isinstance(error, KeyboardInterrupt)
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or isinstance(error, InputError):  # too late to count as bad input
        error = RunError(f"Could not write to {run.path}: {error}" if full else str(error))
    with suppress(OSError, InputError):
        run.note(status="stopped" if stopped else "failed", error=None if stopped else str(error))
    command = resume_command(run.path, needs_trust=needs_trust)
    error.add_note(f"{loop.standing()} To go on:\n  {command}")
    log.error("Stopped." if stopped else "Failed.", exc_info=None if stopped else error)
    raise error
