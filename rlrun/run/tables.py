"""The CSV and TensorBoard logs. Both can go back to how they stood at a checkpoint."""

import csv
import itertools
import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.files import replacing, sync
from rlrun.types import State

log = logging.getLogger(__name__)

Row = Mapping[str, Any]


class Table:
    """A CSV file that gains a column whenever a row brings a new figure."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path, self._columns, self._count = path, list(columns), 0

    def rows(self) -> Iterator[dict[str, str]]:
        if self.path.exists():
            with self.path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                yield from itertools.islice(csv.DictReader(file), self._count)

    def rewrite(self) -> None:
        """Make the file hold these columns and rows, and none that were written after them."""
        expected, found = self._count, 0
        with replacing(self.path) as file:
            writer = self._writer(file)
            writer.writeheader()
            for row in self.rows():
                writer.writerow(row)
                found += 1
        if found < expected:
            log.warning("%s has lost %d of its rows.", self.path, expected - found)
        self._count = found

    def append(self, rows: Sequence[Row]) -> None:
        names = dict.fromkeys(name for row in rows for name in row)
        if new := [name for name in names if name not in self._columns]:
            self._columns += new
            self.rewrite()
        with self.path.open("a", encoding="utf-8", newline="") as file:
            self._writer(file).writerows(rows)
        self._count += len(rows)

    def _writer(self, file: Any) -> "csv.DictWriter[str]":
        return csv.DictWriter(file, self._columns, extrasaction="ignore", lineterminator="\n")

    def state_dict(self) -> State:
        sync(self.path)  # a checkpoint must never be ahead of the rows that it counts
        return {"columns": list(self._columns), "rows": self._count}

    def load_state_dict(self, state: State) -> None:
        self._columns, self._count = state["columns"], state["rows"]


class Board:
    """TensorBoard events, by environment step."""

    def __init__(self, folder: Path, rows: Iterator[Row], elapsed: float) -> None:
        """Start again from `rows`, the last of which came `elapsed` seconds into training."""
        for old in folder.glob("events.out.tfevents.*.rlrun"):
            old.unlink()
        now = time.time()
        self._start = now - elapsed
        self._writer = RecordWriter((folder / f"events.out.tfevents.{now:.0f}.rlrun").open("wb"))
        self._writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for row in rows:
            try:
                self.append({name: float(cell) for name, cell in row.items() if cell})
            except (KeyError, TypeError, ValueError):
                log.warning("A row of progress.csv is damaged, so TensorBoard leaves it out.")

    def append(self, row: Row) -> None:
        values = [Summary.Value(tag=name, simple_value=figure) for name, figure in row.items()]
        self._write(Summary(value=values), int(row["steps"]), self._start + row["time/elapsed"])

    def add_settings(self, settings: Row, name: str) -> None:
        """For the hyperparameter view."""
        self._write(hparams_pb(settings, name, self._start), 0, self._start)

    def add_video(self, gif: Path, steps: int) -> None:
        image = Summary.Image(encoded_image_string=gif.read_bytes())
        self._write(Summary(value=[Summary.Value(tag="video", image=image)]), steps, time.time())

    def _write(self, summary: Summary, steps: int, when: float) -> None:
        event = Event(wall_time=when, step=steps, summary=summary)
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
