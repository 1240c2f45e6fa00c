"""Running a job: finding where it goes and what it continues, and recording how it ends."""

import errno
import logging
import os
import shlex
import uuid
from collections.abc import Callable
from contextlib import ExitStack, chdir, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from rlrun.cli.earlier import first_release
from rlrun.cli.job import Job
from rlrun.cli.program import as_argument, program, resume_command
from rlrun.cli.resume import (
    announce_changes,
    announce_skipping,
    check_edits_stay,
    check_n_envs,
    fixed_differences,
    holds_another_run,
    learning_differences,
)
from rlrun.config import keys
from rlrun.config.overrides import shown
from rlrun.config.trust import outside_code
from rlrun.envs.profile import EnvProfile
from rlrun.envs.startup import NeedsMasks
from rlrun.errors import InputError, RunError
from rlrun.run.build import assemble
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.code import ANY_FILE, CodeStore, RunCode, files_in, whereabouts
from rlrun.run.directory import LOG, RUNS, RunDirectory, new_folder, slug, writable
from rlrun.run.history import Origin, going_on, made_by
from rlrun.run.init_from import initialise
from rlrun.run.journal import copy_logs
from rlrun.run.loop import Loop
from rlrun.run.messages import log_to, showing_messages
from rlrun.secrets import masked, read_variables, redacted, redacting_errors

log = logging.getLogger(__name__)


def launch(job: Job, first_code: Callable[[], RunCode] | None = None) -> Path:
    """Train to the end of the budget, and return the run's folder.

    `first_code` gives the code for a new run, if that is not to be the files as they are.
    """
    try:
        return _launch(job, first_code, None)
    except NeedsMasks as late:
        return _launch(job, first_code, late.profile)


def _launch(job: Job, first_code: Callable[[], RunCode] | None, profile: EnvProfile | None) -> Path:
    with showing_messages(label=job.label), redacting_errors(), ExitStack() as stack:
        read_variables(job.config)
        run, here = _destination(job), Path.cwd()
        if exists := bool(run and run.exists()):
            assert run
            stack.enter_context(run.locked())
            _check_same_run(job, run)
        source = run if exists else job.source
        code = first_code() if first_code and not source else job.open_code(source)
        # The run's code works in the directory where it was launched, which may not be this one.
        run, source = (r and RunDirectory(code.code.reach(r.path)) for r in (run, source))
        runs, in_place = code.code.reach(RUNS), run if exists else None
        checkpoint = _source_checkpoint(job, source) if source else None
        job = replace(job, source=job.source and RunDirectory(code.code.reach(job.source.path)))
        stack.enter_context(code.code.active())

        copies = replace(job.copies(source), profile=profile)
        loop = stack.enter_context(assemble(job.config, copies))
        code.settle()
        needs_trust = copies.need_trust or bool(outside_code(job.config))
        initialised = checkpoint is None and job.config.get("init_from") is not None
        origin = Origin(job.config, code.version)
        if source and checkpoint:
            check_n_envs(source, checkpoint, job.config)
            if finished := _restore(job, loop, checkpoint, in_place):
                return finished.path
            origin = going_on(source, checkpoint.epoch, checkpoint.steps, job.config, code.version)
        elif initialised:
            initialise(loop.algorithm, job.config, loop.profile)
        loop.try_environment(code.version)  # last, so that nothing that is refused takes a step

        run = run or RunDirectory(new_folder(_name(job), runs))
        if not in_place:
            stack.enter_context(run.locked())
            _check_vacant(run)
        _introduce(job, loop, run, source, checkpoint)
        kept = _kept(loop, source, checkpoint, origin) if source and checkpoint else []
        with writable(run.path):
            copies.write(run)
            _fill_folder(job, loop, run, source, checkpoint, code, origin, kept)
        log_to(run.path / LOG)

        def before_saving() -> Origin:
            code.write(run.path)
            return origin

        try:
            loop.run(run, before_saving, save_first=initialised, live=not job.label)
        except BaseException as error:
            with chdir(here):
                _end_badly(error, loop, run, needs_trust)
        run.note(status="finished", stopped_by=loop.stopped_by)
        if loop.stopped_by:
            log.info("Reached %s.", loop.stopped_by)
        log.info("Finished: %s.", loop.result())
        trust = " --trust" * needs_trust
        with chdir(here):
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


def _check_same_run(job: Job, run: RunDirectory) -> None:
    """For a run that is already where the job is to go."""
    if job.source and not job.source.path.samefile(run.path) and not _is_fork(job, run):
        raise holds_another_run(run, f"it is not this fork of {job.source.path}")
    if differences := fixed_differences(made_by(run, None), job.config):
        raise holds_another_run(run, differences)
    if not (job.source and job.source.path.samefile(run.path)):
        check_edits_stay(run, job.config)


def _is_fork(job: Job, run: RunDirectory) -> bool:
    """Whether this same command made `run`, and is now being repeated."""
    same_start = run.record().get("forked_from") == _fork_mark(job)
    return same_start and not learning_differences(run.config(), job.config)


def _fork_mark(job: Job) -> list[object]:
    assert job.source
    record = job.source.record()
    return [record.get("id") or record.get("command"), job.source_epoch]


def _source_checkpoint(job: Job, source: RunDirectory) -> Checkpoint | None:
    checkpoints, epoch = Checkpoints(source), job.epoch_in(source)
    return checkpoints.last() if epoch is None else checkpoints.find(epoch)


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
        if keys.differences(made_by(run, None), job.config):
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
        announce_changes(made_by(source, start.epoch if start else None), job.config)


def _kept(loop: Loop, source: RunDirectory, start: Checkpoint, origin: Origin) -> list[int]:
    """The epochs that are never to be pruned, whatever the run does from here on."""
    record, settings = source.record(), made_by(source, start.epoch)["checkpoint"]
    kept = set(record.get("kept", ()))
    if record.get("status") == "finished":
        kept |= {*source.epochs()[-1:], start.best_epoch}
    before, now = settings.get("keep"), loop.settings.checkpoint.keep
    if now != "all" and (before == "all" or (isinstance(before, int) and before > now)):
        kept.update(source.epochs())
    changed = {k for e in origin.history if e["epoch"] == start.epoch for k in e["changes"]}
    if start.best_epoch is not None and changed & {"code", "eval.episodes", "eval.stochastic"}:
        kept.add(start.best_epoch)
        loop.forget_best()
        log.info("Epoch %d stays, but best now counts only later evaluations.", start.best_epoch)
    return sorted(epoch for epoch in kept if epoch is not None and epoch <= start.epoch)


def _fill_folder(
    job: Job,
    loop: Loop,
    run: RunDirectory,
    source: RunDirectory | None,
    checkpoint: Checkpoint | None,
    code: RunCode,
    origin: Origin,
    kept: list[int],
) -> None:
    """A fork takes its source's checkpoint and logs. Every run gets its config and its record."""
    earlier = source.record() if source else {}
    if source and checkpoint and source != run:
        CodeStore(source.path).copy_to(run.path)
        Checkpoints(run).adopt(checkpoint)
        copy_logs(source.path, run.path)
    code.write(run.path)
    command = shlex.join(["rlrun", *map(shown, job.command)])
    own = earlier if source == run else {"forked_from": _fork_mark(job) if job.source else None}
    names_code = bool(outside_code(job.config))
    record = {
        "id": own.get("id") or uuid.uuid4().hex,
        "forked_from": own.get("forked_from"),
        "command": earlier.get("command", command),
        "resumed_by": [*earlier.get("resumed_by", []), command] if source else [],
        "first_release": first_release(earlier),
        "choices": job.choices,
        "import_path": list(dict.fromkeys(code.code.import_path)) if names_code else [],
        "swept": masked(job.swept) or earlier.get("swept", {}),
        "has_saved": checkpoint is not None,
        "evaluates_itself": loop.algorithm.evaluates_itself,
        "kept": kept,
        "environment": asdict(loop.profile),
    }
    if names_code or code.version or _names_a_file(job.config["env"]):
        record |= whereabouts(code.code, run.path)
    run.describe(job.config, record | origin.as_json())


def _names_a_file(section: object) -> bool:
    if isinstance(section, dict | list):
        return any(map(_names_a_file, section.values() if isinstance(section, dict) else section))
    return isinstance(section, str) and not section.startswith("/") and os.path.lexists(section)


def _end_badly(error: BaseException, loop: Loop, run: RunDirectory, needs_trust: bool) -> NoReturn:
    """Record why the run ended, and pass the error on with what to do next."""
    loop.check_folder()
    stopped, where = isinstance(error, KeyboardInterrupt), files_in(error)
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if full or isinstance(error, InputError):  # too late to count as bad input
        error = RunError(f"Could not write to {run.path}: {error}" if full else str(error))
    with suppress(OSError, InputError):
        if stopped:
            run.note(status="stopped", error=None)
        else:
            if not (run.epochs() or run.record().get("swept")):
                where = [ANY_FILE]  # no checkpoint and no other job has to agree with its code
            run.note(status="failed", error=redacted(str(error)), failed_in=where)
    command = resume_command(run.path, needs_trust=needs_trust)
    error.add_note(f"{loop.standing()} To go on:\n  {command}")
    log.error("Stopped." if stopped else "Failed.", exc_info=None if stopped else error)
    raise error
