"""The process that talks to W&B or MLflow for a run. Neither can take a step back, so after a
resume each is given only the steps that it lacks."""

import importlib
import os
import re
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import filelock

FOLDER = "trackers"  # in a run
_MOST_METRICS, _MOST_PARAMETERS = 1000, 100  # in one of MLflow's requests


@dataclass(frozen=True, kw_only=True)
class Tracked:
    tracker: str
    project: str
    id: str
    name: str
    folder: Path
    sweep: Path | None
    group: str | None
    config: dict[str, Any]


class Wandb:
    def __init__(self, run: Tracked) -> None:
        self._wandb = wandb = importlib.import_module("wandb")
        settings = wandb.Settings(
            console="off", disable_git=True, disable_code=True, x_disable_meta=True, silent=True
        )
        earlier = list((run.folder / FOLDER).glob("wandb/offline-run-*"))
        if offline := wandb.setup().settings.mode in ("offline", "dryrun"):
            for folder in earlier:  # offline runs cannot resume, so this one holds them all
                shutil.rmtree(folder)
        self._run = wandb.init(
            project=run.project,
            id=run.id,
            name=run.name,
            group=run.group,
            dir=run.folder / FOLDER,
            resume=None if offline else "allow",
            settings=settings,
        )
        self._run.config.update(run.config, allow_val_change=True)
        self._first = self._run.step  # the next, which follows those that the server has

    def rows(self, rows: list[tuple[int, dict[str, float]]]) -> None:
        for steps, row in rows:
            if steps >= self._first:
                self._run.log(row, step=steps, commit=True)

    def video(self, steps: int, gif: Path) -> None:
        if steps >= self._first:
            self._run.log({"video": self._wandb.Video(str(gif), format="gif")}, step=steps)

    def end(self, well: bool) -> None:
        self._run.finish(exit_code=0 if well else 1)


class Mlflow:
    def __init__(self, run: Tracked) -> None:
        self._entities = importlib.import_module("mlflow.entities")
        # One at a time, or the jobs of a sweep would each make its database and its parent run.
        with filelock.FileLock(run.sweep / ".mlflow.lock") if run.sweep else nullcontext():
            mlflow = importlib.import_module("mlflow")
            self._client = client = mlflow.MlflowClient()
            self._experiment = mlflow.set_experiment(run.project).experiment_id
            tags = {}
            if run.sweep:
                key = f"sweep-{zlib.crc32(bytes(run.sweep)):08x}"
                tags["mlflow.parentRunId"] = parent = self._find(key, run.group, {}).info.run_id
                client.set_terminated(parent)
            found = self._find(run.id, run.name, tags)
        self._id = found.info.run_id
        client.update_run(self._id, "RUNNING")
        self._describe(run.config, found.data.params)
        histories = {name: client.get_metric_history(self._id, name) for name in found.data.metrics}
        self._has = {name: {x.step for x in history} for name, history in histories.items()}

    def _find(self, key: str, name: str | None, tags: dict[str, str]) -> Any:
        found = self._client.search_runs([self._experiment], f"tags.rlrun_id = '{key}'")
        tags = tags | {"rlrun_id": key}
        return found[0] if found else self._client.create_run(self._experiment, None, tags, name)

    def _describe(self, config: dict[str, Any], earlier: dict[str, str]) -> None:
        """A parameter cannot change, so a resume's new value is a tag."""
        texts = {_allowed(key): str(value)[:6000] for key, value in config.items()}
        new = [self._entities.Param(key, text) for key, text in texts.items() if key not in earlier]
        for start in range(0, len(new), _MOST_PARAMETERS):
            self._client.log_batch(self._id, params=new[start : start + _MOST_PARAMETERS])
        for key, text in texts.items():
            if earlier.get(key, text) != text:
                self._client.set_tag(self._id, f"changed.{key}", text)

    def rows(self, rows: list[tuple[int, dict[str, float]]]) -> None:
        now = int(time.time() * 1000)
        points = [
            self._entities.Metric(_allowed(name), value, now, steps)
            for steps, row in rows
            for name, value in row.items()
            if steps not in self._has.get(_allowed(name), ())
        ]
        for start in range(0, len(points), _MOST_METRICS):
            self._client.log_batch(self._id, metrics=points[start : start + _MOST_METRICS])

    def video(self, steps: int, gif: Path) -> None:
        self._client.log_artifact(self._id, str(gif), "videos")

    def end(self, well: bool) -> None:
        self._client.set_terminated(self._id, "FINISHED" if well else "KILLED")


def _allowed(name: str) -> str:
    """As MLflow allows in the name of a metric or parameter."""
    return re.sub(r"[^\w. /-]|\.(?=\.|/)|/(?=/)|^[./]|/$", "_", name)[:250]


def serve(connection: Connection) -> None:
    run: Tracked = connection.recv()
    (folder := run.folder / FOLDER).mkdir(exist_ok=True)
    with (folder / f"{run.tracker}.log").open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    try:
        with filelock.FileLock(folder / f".{run.tracker}.lock"):  # a killed run's may be finishing
            _relay(connection, Wandb(run) if run.tracker == "wandb" else Mlflow(run))
    except Exception as error:
        with suppress(OSError):
            connection.send(f"{type(error).__name__}: {str(error)[:300]}")
        raise


def _relay(connection: Connection, tracker: Wandb | Mlflow) -> None:
    rows = []  # those that have come together go in one request
    for kind, steps, content in _messages(connection):
        if kind == "row":
            rows.append((steps, content))
        if kind != "row" or not connection.poll():
            tracker.rows(rows)
            rows.clear()
        if kind == "video":
            tracker.video(steps, content)
        elif kind == "end":
            return tracker.end(content)
    return None


def _messages(connection: Connection) -> Iterator[tuple[str, int, Any]]:
    with suppress(EOFError, OSError):  # the run was killed
        while True:
            yield connection.recv()
    yield "end", 0, False
