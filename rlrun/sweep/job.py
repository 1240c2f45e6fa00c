"""One job of a sweep: its name, and running it."""

import json
import logging
import zlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rlrun.config import keys
from rlrun.config.compose import Loader
from rlrun.config.keys import ALL_GROUPS, Config, as_text
from rlrun.config.overrides import parse, turns_off
from rlrun.config.saved import fixed_differences, learning_differences
from rlrun.errors import InputError, RunError, Stopped, suggest
from rlrun.files import replacing
from rlrun.run.code import files_in
from rlrun.run.directory import FORMAT_VERSION, RunDirectory, slug
from rlrun.run.history import announce_skipping, marks_of
from rlrun.run.job import Job
from rlrun.run.messages import explain, showing_messages
from rlrun.secrets import masked, redacted
from rlrun.sweep.code import open_sweep_code, record_of
from rlrun.sweep.launchers import SweepLauncher
from rlrun.sweep.status import JobStatus

log = logging.getLogger(__name__)

_NAME_LENGTH = 60


@dataclass(frozen=True)
class Outcome:
    folder: Path
    objective: str
    error: str | None = None

    def __float__(self) -> float:
        """What a sweeper such as Optuna's takes as the job's score."""
        job = JobStatus.of(self.folder, self.objective)
        if job.status == "finished" and not self.error:
            if job.score is not None:
                return job.score
            hint = suggest(self.objective, job.latest, "objective=")
            log.warning(
                "%s logged no %s, so its trial fails. %s", self.folder, self.objective, hint
            )
        raise ValueError(f"{self.folder} has no score")


@dataclass(frozen=True)
class Naming:
    fixed: frozenset[str]  # the keys that the whole sweep shares

    def swept(self, words: list[str]) -> Config:
        """The settings that set a job apart, as numbers or text, with no secret."""
        values = masked(self._values(words))
        return {key: v if isinstance(v, int | float) else as_text(v) for key, v in values.items()}

    def _values(self, words: list[str]) -> Config:
        return {
            override.key_or_group: None if turns_off(override) else override.value()
            for override in parse(words)
            if override.key_or_group not in self.fixed and not override.is_hydra_override()
        }

    def name(self, words: list[str]) -> str:
        """Such as `ppo_lr-0.001_seed-2`. If that was cut or cleaned, a checksum follows."""
        swept, typed = self.swept(words), self._values(words)
        endings = Counter(key.rpartition(".")[2] for key in swept)
        whole, brief = [], []
        for key, value in swept.items():
            ending, text = key.rpartition(".")[2], as_text(value)
            label, full = f"{ending if endings[ending] == 1 else key}-", as_text(typed[key])
            if key in ALL_GROUPS:
                label, text = "", f"no-{key}" if value == "null" else text
                full = text
            whole.append(label + full)
            drawn = isinstance(value, float) and len(text) > 12  # as a search draws them
            brief.append(f"{label}{value:.3g}" if drawn else label + text)
        text = "_".join(whole) or "job"
        name = slug("_".join(brief) or "job", _NAME_LENGTH)
        return name if name == text else f"{name}_{zlib.crc32(ascii(text).encode()):08x}"


@dataclass(frozen=True)
class SweepTask:
    """Runs one job, in a process of its own, wherever the launcher chooses."""

    folder: Path
    naming: Naming
    loader: Loader
    launcher: SweepLauncher
    import_path: list[str]

    def __call__(self, config: DictConfig) -> Outcome:
        words = list(HydraConfig.get().overrides.task)
        folder = self.folder / self.naming.name(words)
        outcome = Outcome(folder, str(config.get("objective")))
        command = [word for word in words if not word.startswith("run_dir=")]
        command.append(f"run_dir={folder}")
        try:
            job = replace(
                Job.composed(self.loader.resolve(config), command, self.import_path, folder),
                swept=self.naming.swept(words),
                label=folder.name * self.launcher.shares_screen,
            )
            if has_finished(RunDirectory(folder), job.config):
                with showing_messages():
                    announce_skipping(RunDirectory(folder), job.config)
                return outcome
            cause = self.launcher.run(partial(_launch, job), job.config, partial(_died, job))
        except Stopped:
            if not self.launcher.shares_screen:
                raise
            return outcome
        except Exception as error:
            cause = _explained(error)
            _record_failure(RunDirectory(folder), cause, even_if_begun=False)
        return replace(outcome, error=cause)


def _launch(job: Job) -> str | None:
    """In the job's own process. Returns the cause, if it failed."""
    from rlrun.run.launch import launch

    assert job.run_dir
    run = RunDirectory(job.run_dir)
    failed_in = record_of(run.path).get("failed_in", [])
    asked = None if job.code == "current" else job.code  # the sweep's copy has taken that already
    try:
        launch(job, partial(open_sweep_code, run.path.parent, replace(job, code=asked), failed_in))
    except Exception as error:
        cause = _explained(error)
        refused = isinstance(error, InputError)
        _record_failure(run, cause, even_if_begun=False, failed_in=files_in(error), refused=refused)
        return cause
    return None


def _explained(error: Exception) -> str:
    explain(error)
    return redacted(str(error)).strip().partition("\n")[0] or type(error).__name__


def _died(job: Job, how: str) -> str:
    assert job.run_dir
    explain(error := RunError(f"The job in {job.run_dir} failed. {how}"))
    _record_failure(RunDirectory(job.run_dir), how, even_if_begun=True, failed_in=files_in(error))
    return how


def _record_failure(
    run: RunDirectory, cause: str, *, even_if_begun: bool, **details: object
) -> None:
    """A job that had not begun gets a `run.json` alone, which leaves its folder vacant."""
    failure = {"status": "failed", "error": cause, "failed_in": []} | details
    with suppress(InputError, OSError):  # such as a folder that another process is training in
        if run.exists() and even_if_begun:
            with run.locked():
                run.note(**failure)
        elif run.is_vacant():
            with run.locked(), replacing(run.path / "run.json") as file:
                file.write(
                    json.dumps({"format_version": FORMAT_VERSION} | failure, indent=2) + "\n"
                )


def has_finished(run: RunDirectory, config: Config) -> bool:
    """Whether that is plain without a checkpoint. If its end has moved, `launch` decides.

    Refuses a folder that holds another sweep's job of the same name.
    """
    try:
        saved, record, marks = run.config(), run.record(), marks_of(run)
    except InputError:
        return False  # it has not begun, or is damaged and will say so in its turn
    if differences := fixed_differences(saved, config, marks):
        raise run.holds_another(differences)
    if record.get("status") != "finished" or learning_differences(saved, config, marks):
        return False
    ends = {"n_epochs", "total_steps", str(record.get("stopped_by")).partition("=")[0]}
    ends |= {"stop.metric", "callbacks"} if record.get("stopped_by") else set()
    return ends.isdisjoint(keys.differences(saved, config))
