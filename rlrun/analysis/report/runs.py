"""Finding runs, and reading what a report needs of each. No checkpoint is loaded."""

import filecmp
import logging
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from rlrun.config.keys import GROUPS, OPTIONAL_GROUPS, Config, as_text, flatten
from rlrun.config.meanings import AFFECTS_NO_RESULT, Marks
from rlrun.errors import InputError, suggest
from rlrun.run.directory import CHECKPOINTS, COPIES, PROGRESS, RunDirectory, slug
from rlrun.run.history import last_run_config
from rlrun.run.progress import read_progress
from rlrun.run.upgrade import began_in_format_1, changes_in_commands
from rlrun.secrets import MASK, masked, redacted
from rlrun.types import Array

log = logging.getLogger(__name__)

# Beside a run's settings: the fingerprint of the user's code, and what its resumes changed.
CODE, HISTORY = "code", "history"


@dataclass(frozen=True, eq=False)
class Run:
    path: Path
    seed: int
    settings: Config  # by dotted key, with each group's choice under its name, `CODE` and `HISTORY`
    marks: Marks  # what its keys mean
    overridden: set[str]  # the keys that its commands set
    swept: set[str]  # the keys that its sweep varied
    stopped_by: str  # the key under `stop` that ended it, if any
    finished: bool
    # The learning curve: the rows in which the metric was logged.
    steps: Array
    seconds: Array
    values: Array

    @property
    def solved(self) -> bool:
        return self.finished and self.stopped_by not in ("", "stop.minutes")

    def until(self, step: float) -> "Run":
        n = np.searchsorted(self.steps, step, side="right")
        return replace(self, steps=self.steps[:n], seconds=self.seconds[:n], values=self.values[:n])


def one_line(text: object) -> str:
    """With control and direction characters spelt out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def warn_skipped(reasons: list[str]) -> None:
    for reason in reasons:
        log.warning("Skipped %s", one_line(reason))


def read_runs(paths: list[Path], metric: str) -> tuple[list[Run], list[str]]:
    """The runs under `paths` that have logged `metric`, and why each of the others is skipped."""
    runs, empty, metrics = [], [], set()
    skipped: list[str] = []
    folders: dict[Path, Path] = {}
    for path in paths:
        if not (found := list(_run_folders(path, skipped))):
            raise InputError(f"There is no run in {path}, at any depth.")
        folders = {folder.resolve(): folder for folder in found} | folders
    for folder in sorted(folders.values()):
        shown = _masked_path(folder)
        try:
            run, names = _read_run(RunDirectory(folder), shown, metric)
        except InputError as error:
            skipped.append(f"{shown}: " + str(error).replace(f"{folder}{os.sep}", ""))
            continue
        metrics.update(names)
        if run.values.size:
            runs.append(run)
        else:
            empty.append(f"{shown}: it has logged no {metric}.")
    if metrics and metric not in metrics:
        raise InputError(f"No run has a metric named {metric}. {suggest(metric, metrics)}")
    warn_skipped(skipped + empty)
    if not runs:
        remedy = " Wait for one, or choose another metric with --metric." * bool(empty)
        raise InputError(f"No run has a value of {metric} to report.{remedy}")
    return runs, skipped + empty


def _run_folders(path: Path, skipped: list[str]) -> Iterator[Path]:
    """Whatever looks like a run, so that one which has lost a file is not passed over silently."""
    if not os.path.isdir(path):  # noqa: PTH112, since Path.is_dir raises for some bad names
        problem = "is not a folder" if os.path.lexists(path) else "does not exist"
        raise InputError(f"{path} {problem}. Give a run, or a folder with runs in it.")

    def unreadable(error: OSError) -> None:
        skipped.append(f"{error.filename}: {error.strerror}.")

    seen = set()
    for name, children, files in os.walk(path, onerror=unreadable, followlinks=True):
        if (real := Path(name).resolve()) in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        if {"run.json", PROGRESS}.intersection(files):
            children[:] = [child for child in children if child not in (CHECKPOINTS, COPIES)]
            yield Path(name)


def _read_run(run: RunDirectory, shown: Path, metric: str) -> tuple[Run, list[str]]:
    """Also gives the names of all its metrics."""
    if cause := run.early_failure():
        raise InputError(f"it failed before it began: {cause}")
    record, config = run.record(), run.config()
    config = last_run_config(run) or config  # without any edit that is yet to run
    if not isinstance(choices := record.get("choices"), dict):
        raise InputError("its run.json has no choices.")
    if not isinstance(recorded := record.get("marks", {}), dict):
        raise InputError("the marks in its run.json are damaged.")
    # Importing rlrun's parts, and so torch, is worth it only if the record may lack some marks.
    marks = Marks(recorded, built_in=began_in_format_1(record) or not recorded)
    seed = config.pop("seed", None)
    if not isinstance(seed, int) or not isinstance(config["env"].get("id"), str):
        raise InputError("its config.yaml lacks seed or env.id.")
    settings = {group: choices.get(group) for group in (*GROUPS, *OPTIONAL_GROUPS)}
    settings |= _without_secrets(flatten(config)) | {CODE: record.get("code")}
    try:
        history = [*changes_in_commands(record, config), *(record.get("history") or [])]
        settings[HISTORY] = "; ".join(filter(None, (_describe(e, marks) for e in history))) or None
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError("the history in its run.json is damaged.") from None
    commands = str([record.get("command"), record.get("resumed_by")])
    overridden = set(re.findall(r"([\w.]+)=", commands))
    swept = set(varied if isinstance(varied := record.get("swept"), dict) else ())
    stopped_by = str(record.get("stopped_by") or "").partition("=")[0]
    finished = record.get("status") == "finished"
    progress = read_progress(run, finished=finished)
    with suppress(OSError):
        if finished and not filecmp.cmp(progress.path, run.path / PROGRESS, shallow=False):
            message = "%s has been changed. The report has the metrics that the run logged."
            log.warning(message, one_line(shown / PROGRESS))
    rows = np.empty((0, 3))
    if metric in progress.names:
        rows = progress.columns(["steps", "time/elapsed", metric])
    curve = rows[np.isfinite(rows).all(axis=1)].T
    path = shown.parent / redacted(shown.name)  # now that its config has made its secrets known
    found = Run(path, seed, settings, marks, overridden, swept, stopped_by, finished, *curve)
    return found, progress.names


def _without_secrets(settings: Config) -> Config:
    """Which secret a run had, if any, and how it was given, make no difference to its result."""
    secrets = {key for key, value in masked(dict.fromkeys(settings, "")).items() if value == MASK}
    return {
        key: value
        for key, value in masked(settings).items()
        if value != {} and (key not in secrets or isinstance(value, bool))
    }


def _masked_path(folder: Path) -> Path:
    """A sweep before 0.3.0 named each job after the values that it varied, secret or not."""
    name = folder.name
    with suppress(InputError, AttributeError):
        for key, value in RunDirectory(folder).record().get("swept", {}).items():
            if masked({key: value}) != {key: value} and (start := slug(str(value), 4)):
                name = re.sub(f"{re.escape(start)}.*", MASK, name)
    return folder.parent / name


def _describe(entry: Config, marks: Marks) -> str:
    """In words that are the same for each seed of a sweep that was changed as one."""
    pairs = entry["changes"]
    old, new = (_without_secrets({key: pairs[key][side] for key in pairs}) for side in (0, 1))
    # A rule under `stop` only ends a run, and workers give the same batches however many they are.
    idle = ("seed", "sampler", "sampler._target_", "sampler.spare_workers")
    keys = [key for key in sorted(old | new) if old.get(key) != new.get(key)]
    keys = [key for key in keys if key not in idle and not key.startswith("stop.")]
    keys = [key for key in keys if not marks.of(key) & AFFECTS_NO_RESULT]
    changes = ", ".join(f"{key} {as_text(old.get(key))} -> {as_text(new.get(key))}" for key in keys)
    if set(keys) <= {"n_epochs", "total_steps"} or entry["epoch"] is None:
        return changes
    if isinstance(budget := old.get("total_steps"), int | float) and budget <= entry["steps"]:
        return f"{changes} at step {budget:.0f}"  # which each seed reached in an epoch of its own
    return f"{changes} at epoch {int(entry['epoch'])}"
