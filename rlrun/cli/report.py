"""`rlrun report`: finding runs, and comparing them. It loads no checkpoint, and so no torch."""

import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from rlrun.analysis.output import check_output
from rlrun.analysis.report import tables
from rlrun.analysis.report.groups import Contest, Run, contests
from rlrun.analysis.report.progress import Axis, read_curve
from rlrun.analysis.report.text import plain
from rlrun.cli.keys import GROUPS, OPTIONAL_GROUPS, flatten
from rlrun.errors import InputError, suggest
from rlrun.files import write_whole
from rlrun.run.directory import CHECKPOINTS, COPIES, PROGRESS, RunDirectory
from rlrun.run.messages import showing_messages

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
        ranked = contests(runs, lowest_first=lowest_first)
        contents = [_content(path, ranked, metric, x, smooth, skipped) for path in out]
        for path, content in zip(out, contents, strict=True):
            write_whole(path, content)
            log.info("Wrote %s", path)
    if as_json:
        print(tables.as_json(ranked, metric))
    else:
        tables.print_tables(ranked, metric)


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
        try:
            run, names = _read_run(RunDirectory(folder), metric)
        except InputError as error:
            skipped.append(f"{folder}: " + str(error).removeprefix(f"{folder}{os.sep}"))
            continue
        figures.update(names)
        if run.curve.values.size:
            runs.append(run)
        else:
            empty.append(f"{folder}: it has logged no {metric}.")
    if figures and metric not in figures:
        raise InputError(f"No run has a figure named {metric}. {suggest(metric, figures)}")
    for reason in (skipped := skipped + empty):
        log.warning("Skipped %s", plain(reason))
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


def _read_run(run: RunDirectory, metric: str) -> tuple[Run, list[str]]:
    record, config = run.record(), run.config()
    choices = record.get("choices")
    if not isinstance(choices, dict):
        raise InputError("its run.json has no choices.")
    if not isinstance(config.get("seed"), int) or not isinstance(config["env"].get("id"), str):
        raise InputError("its config.yaml lacks seed or env.id.")
    settings = {group: choices.get(group) for group in (*GROUPS, *OPTIONAL_GROUPS)}
    settings |= {key: value for key, value in flatten(config).items() if value != {}}
    commands = str([record.get("command"), record.get("resumed_by")])
    typed = frozenset(re.findall(r"([\w.]+)=", commands))
    swept = frozenset(varied if isinstance(varied := record.get("swept"), dict) else ())
    stopped_by = str(record.get("stopped_by") or "").partition("=")[0]
    finished = record.get("status") == "finished"
    curve, names = read_curve(run.path / PROGRESS, metric, finished=finished)
    return Run(run.path, config["seed"], settings, typed, swept, stopped_by, finished, curve), names
