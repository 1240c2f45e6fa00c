"""`rlrun report`: finding runs, and comparing them. It loads no checkpoint, and so no torch."""

import filecmp
import logging
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np

from rlrun.analysis.output import check_output
from rlrun.analysis.report import tables
from rlrun.analysis.report.groups import CODE, Contest, contests
from rlrun.analysis.report.runs import Axis, Change, Curve, Run, Settings
from rlrun.analysis.report.text import plain
from rlrun.config.keys import GROUPS, OPTIONAL_GROUPS, flatten
from rlrun.errors import InputError, suggest
from rlrun.files import write_whole
from rlrun.run.directory import CHECKPOINTS, COPIES, PROGRESS, RunDirectory, slug
from rlrun.run.history import last_run_config
from rlrun.run.messages import showing_messages
from rlrun.run.progress import read_progress
from rlrun.secrets import MASK, masked, redacted

log = logging.getLogger(__name__)

_FORMATS = (".png", ".svg", ".pdf", ".html", ".csv")


def report(
    paths: list[Path],
    *,
    metric: str,
    lowest_first: bool,
    out: list[Path],
    x: Axis,
    smooth: int,
    as_json: bool,
) -> None:
    if smooth < 1:
        raise InputError(f"--smooth is a number of rows, so it must be 1 or more, not {smooth}.")
    for path in out:
        check_output(path, _FORMATS)
    with showing_messages(), redirect_stdout(sys.stderr):
        runs, skipped = _read_runs(paths, metric)
        ranked, copies = contests(runs, metric, lowest_first=lowest_first)
        _announce(copies)
        skipped += copies
        contents = [_content(path, ranked, metric, x, smooth, skipped) for path in out]
        for path, content in zip(out, contents, strict=True):
            write_whole(path, content)
            log.info("Wrote %s", path)
    if as_json:
        print(tables.as_json(ranked, metric))
    else:
        tables.print_tables(ranked, metric)


def _announce(skipped: list[str]) -> None:
    for reason in skipped:
        log.warning("Skipped %s", plain(reason))


def _content(
    path: Path, ranked: list[Contest], metric: str, x: Axis, smooth: int, skipped: list[str]
) -> bytes:
    kind = path.suffix.lower().removeprefix(".")
    if kind == "csv":
        return tables.as_csv(ranked, metric)

    from rlrun.analysis.report import figure, page  # only now is matplotlib worth waiting for

    if kind == "html":
        return page.as_page(ranked, metric, smooth, skipped)
    return figure.draw(ranked, metric, x, smooth, kind)


def _read_runs(paths: list[Path], metric: str) -> tuple[list[Run], list[str]]:
    """The runs that have logged `metric`, and why each of the others is skipped."""
    runs, empty, figures = [], [], set()
    skipped: list[str] = []
    folders: dict[Path, Path] = {}
    for path in paths:
        if not (found := list(_run_folders(path, skipped))):
            raise InputError(f"There is no run in {path}, at any depth.")
        folders = {folder.resolve(): folder for folder in found} | folders
    for folder in sorted(folders.values()):
        shown = _shown(folder)
        try:
            run, names = _read_run(RunDirectory(folder), shown, metric)
        except InputError as error:
            skipped.append(f"{shown}: " + str(error).replace(f"{folder}{os.sep}", ""))
            continue
        figures.update(names)
        if run.curve.values.size:
            runs.append(run)
        else:
            empty.append(f"{shown}: it has logged no {metric}.")
    if figures and metric not in figures:
        raise InputError(f"No run has a figure named {metric}. {suggest(metric, figures)}")
    _announce(skipped := skipped + empty)
    if not runs:
        remedy = " Wait for one, or choose another figure with --metric." * bool(empty)
        raise InputError(f"No run has a value of {metric} to report.{remedy}")
    return runs, skipped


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
    if cause := run.early_failure():
        raise InputError(f"it failed before it began: {cause}")
    record, config = run.record(), run.config()
    config = last_run_config(run) or config  # without any edit that is yet to run
    choices = record.get("choices")
    if not isinstance(choices, dict):
        raise InputError("its run.json has no choices.")
    if not isinstance(config.get("seed"), int) or not isinstance(config["env"].get("id"), str):
        raise InputError("its config.yaml lacks seed or env.id.")
    settings = {group: choices.get(group) for group in (*GROUPS, *OPTIONAL_GROUPS)}
    settings |= _without_secrets(flatten(config)) | {CODE: record.get("code")}
    try:
        history = _history(record)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError("the history in its run.json is damaged.") from None
    commands = str([record.get("command"), record.get("resumed_by")])
    typed = frozenset(re.findall(r"([\w.]+)=", commands))
    swept = frozenset(varied if isinstance(varied := record.get("swept"), dict) else ())
    stopped_by = str(record.get("stopped_by") or "").partition("=")[0]
    finished = record.get("status") == "finished"
    progress = read_progress(run, finished=finished)
    with suppress(OSError):
        if finished and not filecmp.cmp(progress.path, run.path / PROGRESS, shallow=False):
            message = "%s has been changed. The report has the figures that the run logged."
            log.warning(message, plain(str(shown / PROGRESS)))
    rows = np.empty((0, 3))
    if metric in progress.names:
        rows = progress.columns(["steps", "time/elapsed", metric])
    curve = Curve(*rows[np.isfinite(rows).all(axis=1)].T)
    shown = shown.parent / redacted(shown.name)  # now that its config has made its secrets known
    found = Run(shown, config["seed"], settings, history, typed, swept, stopped_by, finished, curve)
    return found, progress.names


def _without_secrets(settings: Settings) -> Settings:
    """Which secret a run had, if any, and how it was given, make no difference to its result."""
    secrets = {key for key, value in masked(dict.fromkeys(settings, "")).items() if value == MASK}
    return {
        key: value
        for key, value in masked(settings).items()
        if value != {} and (key not in secrets or isinstance(value, bool))
    }


def _shown(folder: Path) -> Path:
    """A sweep before 0.3.0 named each job after the values that it varied, secret or not."""
    name = folder.name
    with suppress(InputError, AttributeError):
        for key, value in RunDirectory(folder).record().get("swept", {}).items():
            if masked({key: value}) != {key: value} and (start := slug(str(value), 4)):
                name = re.sub(f"{re.escape(start)}.*", MASK, name)
    return folder.parent / name


def _history(record: dict[str, Any]) -> list[Change]:
    def change(old: Settings, new: Settings, *when: int) -> Change:
        old, new = _without_secrets(old), _without_secrets(new)
        pairs = {key: (old.get(key), new.get(key)) for key in old | new}
        return Change({key: pair for key, pair in pairs.items() if pair[0] != pair[1]}, *when)

    history = []
    for entry in record.get("history") or []:
        old, new = ({key: pair[i] for key, pair in entry["changes"].items()} for i in (0, 1))
        history.append(change(old, new, int(entry["epoch"]), int(entry["steps"])))
    if record.get("first_release", "0.1.0") not in ("0.1.0", "0.2.0"):
        return history
    # Those releases kept only the commands, which do not say what a default was.
    recorded = {key for entry in history for key in entry.values}
    earlier, given = [], _overrides(record.get("command", "")) if record.get("resumed_by") else {}
    for command in record.get("resumed_by") or []:
        new = {key: value for key, value in _overrides(command).items() if key not in recorded}
        earlier.append(change({key: given.get(key, "default") for key in new}, new))
        given |= new
    return earlier + history


def _overrides(command: str) -> Settings:
    """The settings that a command gave."""
    from rlrun.config.overrides import parse  # only now is Hydra worth waiting for

    given = {}
    for word in shlex.split(command):
        with suppress(InputError):  # the program's name, a flag, or a path
            (override,) = parse([word])
            given[override.key_or_group] = override.value()
    not_settings = ("resume", "run_dir", "trust", "code", *GROUPS, *OPTIONAL_GROUPS)
    return {
        key: value
        for key, value in flatten(given).items()
        if key not in not_settings and not key.startswith(("hydra.", "hydra/"))
    }
