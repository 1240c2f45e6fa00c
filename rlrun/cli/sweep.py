"""`rlrun -m`: one job for each combination of values, through Hydra's sweepers and launchers."""

import itertools
import logging
import math
import shlex
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from rlrun.cli.job import Job
from rlrun.cli.keys import GROUPS, OPTIONAL_GROUPS, as_text
from rlrun.cli.loader import Loader, config_errors
from rlrun.cli.overrides import parse, quoted, turns_off
from rlrun.cli.trust import extend_import_path
from rlrun.errors import InputError, RunError
from rlrun.run.directory import new_folder, slug, writable
from rlrun.run.messages import explain, showing_messages

log = logging.getLogger(__name__)

MOST_JOBS = 10_000
_CHECKED_JOBS = 50  # are built in advance, spread over the sweep, to find bad input early
_NAME_LENGTH = 60


@dataclass(frozen=True)
class Outcome:
    folder: Path
    error: str | None = None


@dataclass(frozen=True)
class SweepTask:
    """Runs one job, in whichever process the launcher chooses. A failure stays in its job."""

    folder: Path
    fixed: frozenset[str]  # the keys that the whole sweep shares
    loader: Loader

    def __call__(self, config: DictConfig) -> Outcome:
        from rlrun.cli.launch import launch

        words = list(HydraConfig.get().overrides.task)
        folder = self.folder / self._name(words)
        command = [word for word in words if not word.startswith("run_dir=")]
        try:
            job = Job.composed(config, [*command, f"run_dir={folder}"], self.loader)
            return Outcome(launch(replace(job, run_dir=folder)))
        except Exception as error:
            explain(error)
            return Outcome(folder, str(error).strip().partition("\n")[0] or type(error).__name__)

    def _name(self, words: list[str]) -> str:
        """Such as `ppo_lr-0.001_seed-2`. If that was cut or cleaned, a checksum follows."""
        parts = []
        for override in parse(words):
            if (key := override.key_or_group) not in self.fixed:
                is_choice = key in (*GROUPS, *OPTIONAL_GROUPS)
                label = "" if is_choice else key.rpartition(".")[2] + "-"
                value = f"no-{key}" if turns_off(override) else as_text(override.value())
                parts.append(label + value)
        text = "_".join(parts) or "job"
        name = slug(text, _NAME_LENGTH)
        return name if name == text else f"{name}_{zlib.crc32(ascii(text).encode()):08x}"


def sweep(hydra: Hydra, name: str, overrides: list[str], config: DictConfig) -> Path:
    loader = hydra.config_loader
    assert isinstance(loader, Loader)
    with config_errors():
        run_dir = config.get("run_dir")
    with showing_messages():
        if config.hydra.sweeper._target_.endswith(".BasicSweeper"):
            params = [
                f"{key}={value}" for key, value in (config.hydra.sweeper.params or {}).items()
            ]
            _check_jobs(loader, name, [*params, *overrides])
        folder = _folder(run_dir)
        log.info("Writing the sweep to %s", folder)
        latest = {override.key_or_group: override for override in parse(overrides)}
        fixed = frozenset(
            key for key, override in latest.items() if not override.is_sweep_override()
        )
        place = [f"hydra.sweep.dir={quoted(str(folder))}", "hydra.sweep.subdir=."]
        try:
            with config_errors():
                batches = hydra.multirun(name, SweepTask(folder, fixed, loader), overrides + place)
        except KeyboardInterrupt as stop:
            where = shlex.quote(f"run_dir={folder}")
            stop.add_note(f"To go on with the whole sweep, run the same command with {where}")
            raise
        outcomes = [job.return_value for batch in batches or [] for job in batch]
        if failures := [f"\n  {o.folder.name}: {o.error}" for o in outcomes if o.error]:
            raise RunError(f"{len(failures)} of {len(outcomes)} jobs failed:{''.join(failures)}")
        log.info("The sweep in %s has finished.", folder)
    return folder


def _check_jobs(loader: Loader, name: str, overrides: list[str]) -> None:
    parsed = parse(overrides)
    count = 1
    for override in parsed:
        override.config_loader = loader
        if override.is_discrete_sweep():
            count *= len(list(itertools.islice(override.sweep_iterator(), MOST_JOBS + 1)))
    if count > MOST_JOBS:
        raise InputError(f"A sweep may have at most {MOST_JOBS:,} jobs. Split it into several.")
    with config_errors():
        (jobs,) = BasicSweeper.split_arguments(parsed, None)
    for words in jobs[:: math.ceil(len(jobs) / _CHECKED_JOBS)]:
        config = loader.load_configuration(name, words, RunMode.RUN)
        HydraConfig.instance().set_config(config)
        job = Job.composed(config, words, loader)
        extend_import_path(job.import_path)
        from rlrun.cli.assembly import assemble  # only now is torch worth waiting for

        try:
            with showing_messages(quiet=True), assemble(job.config):
                pass
        except InputError as error:
            raise InputError(f"In the job {shlex.join(words)}:\n{error}") from None
        except Exception:
            continue  # not bad input but a failure, which that job will report in its turn


def _folder(run_dir: object) -> Path:
    if run_dir is None:
        return new_folder("sweep")
    folder = Path(str(run_dir)).expanduser()
    with writable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / "multirun.yaml").exists():
            raise InputError(
                f"{folder} holds something other than a sweep. Choose another run_dir."
            )
    return folder
