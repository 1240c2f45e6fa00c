"""How a job begins: as a new run, a resume, a fork or from `init_from`. Decided before building."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rlrun.config import keys
from rlrun.config.keys import Config
from rlrun.config.meanings import coerce_numbers
from rlrun.config.saved import first_few, fixed_differences, learning_differences
from rlrun.config.settings import read_settings
from rlrun.errors import InputError
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.code import RunCode
from rlrun.run.directory import RUNS, RunDirectory, writable
from rlrun.run.history import (
    announce_skipping,
    edit_refusal,
    edited_keys,
    made_by,
    marks_of,
    origin_of,
)
from rlrun.run.init_from import InitFrom
from rlrun.run.job import Job
from rlrun.run.stopping import Stopping
from rlrun.run.upgrade import n_envs_in
from rlrun.run.user_callbacks import stop_in

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Start:
    """A new run has no `source`. A resume's is the `run` itself, and a fork's is another."""

    run: RunDirectory | None  # None for a new folder under `runs`
    runs: Path
    source: RunDirectory | None
    checkpoint: Checkpoint | None  # of `source`, unless it has not saved one yet
    init_from: InitFrom | None  # only where there is no checkpoint
    code: RunCode
    fork_mark: list[object] | None  # by which a fork knows its own command again
    finished: bool  # so that there is nothing to do

    @property
    def in_place(self) -> bool:
        return self.source is not None and self.source == self.run


@contextmanager
def decide(job: Job, first_code: Callable[[], RunCode] | None) -> Iterator[Start]:
    """Meanwhile, a run that goes on in place is locked, and the user's code is in force."""
    with ExitStack() as stack:
        run, source, fork_mark = _destination(job), job.source, _fork_mark(job)
        if in_place := run is not None and run.exists():
            assert run
            stack.enter_context(run.locked())
            _check_same_run(job, run)
            source = run
        code = first_code() if first_code and not source else job.open_code(source)
        epoch = job.epoch_in(source) if source else None
        # The run's code works in the directory where it was launched, which may not be this one.
        run, source = (each and RunDirectory(code.code.reach(each.path)) for each in (run, source))
        runs = code.code.reach(RUNS)
        stack.enter_context(code.code.active())

        checkpoint, finished = None, False
        if source:
            saved = Checkpoints(source)
            checkpoint = saved.last() if epoch is None else saved.find(epoch)
        if source and checkpoint:
            coerce_numbers(job.config)
            _check_n_envs(job, source, checkpoint)
            if (ended := _ended(job.config, checkpoint)) and not in_place:
                raise InputError(ended)
            finished = bool(ended and _stays_finished(job, source, ended))
        initialised = not checkpoint and job.config.get("init_from") is not None
        yield Start(
            run=run,
            runs=runs,
            source=source,
            checkpoint=checkpoint,
            init_from=InitFrom(job.config, job.own_keys) if initialised else None,
            code=code,
            fork_mark=fork_mark,
            finished=finished,
        )


def _destination(job: Job) -> RunDirectory | None:
    if job.source:
        newest = job.source_epoch in (None, max(job.source.epochs(), default=None))
        if job.run_dir is None:
            return job.source if newest else None
        if not newest and job.run_dir.resolve() == job.source.path.resolve():
            raise InputError("An older checkpoint goes on in a new folder. Give another run_dir.")
    if job.run_dir is None:
        return None
    run = RunDirectory(job.run_dir)
    with writable(run.path):
        if not run.exists():
            run.check_vacant()
    return run


def _fork_mark(job: Job) -> list[object] | None:
    if job.source is None:
        return None
    record = job.source.record()
    return [record.get("id") or record.get("command"), job.source_epoch]


def _check_same_run(job: Job, run: RunDirectory) -> None:
    """For a run that is already where the job is to go."""
    saved, marks = run.config(), marks_of(run)
    named = job.source and job.source.path.samefile(run.path)
    if job.source and not named:  # this same command may have made the fork, and is now repeated
        same_start = run.record().get("forked_from") == _fork_mark(job)
        if not same_start or learning_differences(saved, job.config, marks):
            raise run.holds_another(f"it is not this fork of {job.source.path}")
    if differences := fixed_differences(made_by(run, None), job.config, marks):
        raise run.holds_another(differences)
    changes = keys.differences(saved, job.config)
    if not named and (undone := first_few(sorted(edited_keys(run) & changes.keys()), changes)):
        raise InputError(
            f"{run.path / 'config.yaml'} has been edited, and this command says otherwise: "
            f"{undone}. To take the edit, use resume=. Or else undo it."
        )


def _check_n_envs(job: Job, run: RunDirectory, checkpoint: Checkpoint) -> None:
    saved = None if origin_of(run, checkpoint.epoch) else n_envs_in(checkpoint)
    if saved and (wanted := job.config["sampler"].get("n_envs", saved)) != saved:
        raise edit_refusal(f"sampler.n_envs is {saved} there, not {wanted}", run)


def _ended(config: Config, checkpoint: Checkpoint) -> str | None:
    """Why there is no training left after this checkpoint, if there is none."""
    settings = read_settings(config)
    if settings.progress(checkpoint.epoch, checkpoint.steps) >= 1:
        return (
            f"The budget is {settings.budget}, and {checkpoint.path} is already at step "
            f"{checkpoint.steps:,}. To train on, give a larger n_epochs or total_steps."
        )
    if reason := stop_in(checkpoint, settings):
        return (
            f"{checkpoint.path} has reached {reason}. To train on, change the budget or callbacks."
        )
    rule = Stopping(settings.stop).met_in(checkpoint)
    return (
        rule and f"{checkpoint.path} has reached {rule}. To train on, raise that or make it null."
    )


def _stays_finished(job: Job, run: RunDirectory, ended: str) -> bool:
    """One that was killed after its last checkpoint goes on, to write what it had left to write."""
    finished = run.record().get("status") == "finished"
    if job.swept is None:
        if keys.differences(made_by(run, None), job.config):
            raise InputError(ended)
        if finished:
            log.info("This run has finished. %s", ended)
    elif differences := learning_differences(run.config(), job.config, marks_of(run)):
        raise InputError(f"{run.path} has ended, and {differences}. {ended}")
    elif finished:  # the sweep's other changes are meant for its other jobs
        announce_skipping(run, job.config)
    return finished
