"""Running a job: deciding how it starts, building it, training, and recording how it ends."""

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

import rlrun
from rlrun.algos.algorithm import Algorithm
from rlrun.config.keys import Config
from rlrun.config.meanings import Marks, marks_to_record
from rlrun.config.saved import announce_changes
from rlrun.config.trust import outside_code
from rlrun.envs.profile import EnvProfile
from rlrun.envs.spaces.stored import describe_spaces
from rlrun.envs.startup import NeedsMasks
from rlrun.errors import InputError, RunError, counted
from rlrun.marks import Key
from rlrun.run.build import assemble, try_environment
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.code import ANY_FILE, CodeStore, RunCode, files_in, whereabouts
from rlrun.run.directory import LOG, RunDirectory, new_folder, slug, writable
from rlrun.run.fused import choose_compiler
from rlrun.run.history import Origin, going_on, made_by, marks_of
from rlrun.run.job import Job
from rlrun.run.loggers.csv_files import copy_logs
from rlrun.run.loggers.metrics import Logger
from rlrun.run.loggers.tensorboard import TensorBoardLogger
from rlrun.run.loggers.terminal import TerminalLogger
from rlrun.run.loggers.trackers import TrackerLogger
from rlrun.run.loop import Loop
from rlrun.run.messages import (
    as_argument,
    log_to,
    number,
    program,
    resume_command,
    showing_messages,
)
from rlrun.run.start import Start, decide
from rlrun.secrets import masked, read_variables, redacted, redacted_override, redacting_errors

log = logging.getLogger(__name__)


def launch(
    job: Job,
    first_code: Callable[[], RunCode] | None = None,
    profile: EnvProfile | None = None,
    weights: Callable[[Algorithm], None] | None = None,
) -> Path:
    """Train to the end of the budget, and return the run's folder.

    `first_code` gives the code for a new run, if that is not to be the files as they are.
    `profile` is what is already known of the environment. With `weights`, which fills the
    networks, the run saves those in silence and does not train.
    """
    here = Path.cwd()
    try:
        with showing_messages(label=job.label, quiet=bool(weights)), redacting_errors():
            read_variables(job.config)
            with decide(job, first_code) as start:
                if start.run and start.finished:
                    return start.run.path
                return _train(job, start, profile, here, weights)
    except NeedsMasks as late:  # the policy was built without them
        return launch(job, first_code, late.profile, weights)


def _train(
    job: Job,
    start: Start,
    profile: EnvProfile | None,
    here: Path,
    weights: Callable[[Algorithm], None] | None,
) -> Path:
    source, checkpoint, code = start.source, start.checkpoint, start.code
    assets = replace(job.assets(source), profile=profile)
    with assemble(job.config, assets) as loop, ExitStack() as stack:
        code.settle()
        earlier = source.record().get("compiled") if source and checkpoint else None
        compiled = choose_compiler(loop, earlier)
        origin, kept = Origin(job.config, code.version), []
        if source and checkpoint:
            loop.restore(checkpoint)
            origin = going_on(source, checkpoint.epoch, checkpoint.steps, job.config, code.version)
        elif start.init_from:
            start.init_from.load(loop.algorithm, loop.env.profile)
        elif weights:
            weights(loop.algorithm)
            loop.stop("the end of an import")
        try_environment(loop, code.version)  # last, so that nothing that is refused takes a step

        run = start.run or RunDirectory(new_folder(_name(job), start.runs))
        if not start.in_place:
            stack.enter_context(run.locked())
            run.check_vacant()
        _introduce(job, start, loop, run)
        if source and checkpoint:
            kept = _kept(loop, source, checkpoint, origin)
        with writable(run.path):
            assets.write(run)
            if source and checkpoint and not start.in_place:
                CodeStore(source.path).copy_to(run.path)
                Checkpoints(run).adopt(checkpoint)
                copy_logs(source.path, run.path)
            code.write(run.path)
            record = _record(job, start, loop, run)
            record.update(kept=kept, compiled=compiled)
            run.describe(job.config, record | origin.as_json())
        log_to(run.path / LOG)

        def before_saving() -> Origin:
            code.write(run.path)
            return origin

        needs_trust = assets.need_trust or bool(outside_code(job.config))
        loggers = [] if weights else _loggers(job, loop, record)
        try:
            loop.run(run, loggers, before_saving, save_first=start.init_from is not None)
        except BaseException as error:
            with chdir(here):
                _end_badly(error, loop, run, needs_trust)
        run.note(status="finished", stopped_by=loop.stopped_by)
        if loop.stopped_by:
            log.info("Reached %s.", loop.stopped_by)
        log.info("Finished: %s.", _result(loop))
        with chdir(here):
            trust = " --trust" * needs_trust
            log.info("Evaluate it with: %s eval %s%s", program(), as_argument(run.path), trust)
        return run.path


def _loggers(job: Job, loop: Loop, record: Config) -> list[Logger]:
    settings, swept = loop.settings, bool(record["swept"])
    trackers = [
        TrackerLogger(name, settings.log.project, job.config, record["id"], swept)
        for name in dict.fromkeys(settings.log.trackers)
    ]
    terminal = TerminalLogger(settings, loop.algorithm.policy, live=not job.label)
    return [*trackers, TensorBoardLogger(record["swept"]), terminal]


def _name(job: Job) -> str:
    env = job.choices.get("env", "gym")
    if env == "gym":
        env = str(job.config["env"]["id"]).rpartition(":")[2]
    name = job.choices.get("experiment") or f"{job.choices.get('algo', 'run')}-{env}"
    return slug(name, 40)


def _introduce(job: Job, start: Start, loop: Loop, run: RunDirectory) -> None:
    names, settings = job.choices, loop.settings
    algo, env = names.get("algo", job.config["algo"]["_target_"]), job.config["env"].get("id")
    log.info("Training %s on %s for %s, with seed %d.", algo, env, settings.budget, settings.seed)
    others = (names.get(group, "custom") for group in ("policy", "baseline", "sampler"))
    log.info("Policy: %s. Baseline: %s. Sampler: %s.", *others)
    if loop.env.critic_keys is not None and loop.env.observation_keys is None:
        log.warning("The policy sees every key, the critic's too. env.observation_keys limits it.")
    if "experiment" in names:
        log.info("Recipe: experiment/%s.yaml.", names["experiment"])
    log.info("Tuned overlay: %s.", f"tuned/{names['tuned']}.yaml" if "tuned" in names else "none")
    log.info("Writing to %s", run.path)
    if source := start.source:
        saved = start.checkpoint
        log.info("Resuming from %s.", saved.path if saved else "the start: nothing was saved yet")
        made = made_by(source, saved.epoch if saved else None)
        announce_changes(made, job.config, marks_of(source))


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
    measures = [k for k in changed if k.startswith("eval.") and Key.NO_EFFECT not in Marks().of(k)]
    if start.best_epoch is not None and (measures or "code" in changed):
        kept.add(start.best_epoch)
        loop.forget_best()
        log.info("Epoch %d stays, but best now counts only later evaluations.", start.best_epoch)
    return sorted(epoch for epoch in kept if epoch is not None and epoch <= start.epoch)


def _record(job: Job, start: Start, loop: Loop, run: RunDirectory) -> Config:
    """For run.json."""
    earlier, code = start.source.record() if start.source else {}, start.code
    own = earlier if start.in_place else {"forked_from": start.fork_mark}
    command = shlex.join(["rlrun", *map(redacted_override, job.command)])
    names_code = bool(outside_code(job.config))
    record = {
        "id": own.get("id") or uuid.uuid4().hex,
        "forked_from": own.get("forked_from"),
        "command": earlier.get("command", command),
        "resumed_by": [*earlier.get("resumed_by", []), command] if start.source else [],
        "first_release": earlier.get("first_release", rlrun.__version__),
        "choices": job.choices,
        "own_keys": job.own_keys,
        "marks": earlier.get("marks", {}) | marks_to_record(job.config),
        "import_path": list(dict.fromkeys(code.code.import_path)) if names_code else [],
        "swept": masked(job.swept) or earlier.get("swept", {}),
        "has_saved": start.checkpoint is not None,
        "evaluates_itself": loop.algorithm.evaluates_itself,
        "environment": asdict(loop.env.profile),
        "spaces": None if loop.env.has_agents else describe_spaces(loop.algorithm.policy.spaces),
    }
    if names_code or code.version or _names_a_file(job.config["env"]):
        record |= whereabouts(code.code, run.path)
    return record


def _names_a_file(section: object) -> bool:
    if isinstance(section, dict | list):
        return any(map(_names_a_file, section.values() if isinstance(section, dict) else section))
    return isinstance(section, str) and not section.startswith("/") and os.path.lexists(section)


def _result(loop: Loop) -> str:
    text = f"{counted(loop.epoch, 'epoch')}, {counted(loop.stats.steps, 'step')}"
    text += f", {loop.logger.elapsed:,.0f} s"
    if (recent := loop.stats.recent_return) is not None:
        text += f", recent return {number(recent)}"
    elif loop.stats.is_unended:
        text += ".\nNo episode ended, so there is no return. If none ever does, set "
        text += "env.max_episode_length"
    if loop.best_epoch is not None:
        by = loop.settings.eval.best_by
        best = number(-loop.best_return if by.startswith("-") else loop.best_return)
        text += f".\nThe best evaluation was {best}, at epoch {loop.best_epoch}"
        text += f", by {by.removeprefix('-')}" * (by != "return_mean")
    return text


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
    error.add_note(f"{loop.what_is_saved()} To go on:\n  {command}")
    log.error("Stopped." if stopped else "Failed.", exc_info=None if stopped else error)
    raise error
