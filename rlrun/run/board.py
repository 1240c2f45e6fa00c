"""TensorBoard events, by environment step."""

import time
from collections.abc import Iterable
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.run.tables import Row


class Board:
    """Each start of a run writes a new event file, which takes the place of those before it."""

    def __init__(self, folder: Path, rows: Iterable[Row], elapsed: float, kept: int) -> None:
        """Start again from `rows`, the last of which came `elapsed` seconds into training.

        Up to step `kept`, some rows have been lost, and so the earlier events stand.
        """
        earlier = list(folder.glob("events.out.tfevents.[0-9]*.rlrun"))
        self._first_step = kept + 1 if kept and earlier else 0
        if not self._first_step:
            for path in earlier:
                # Emptied, since a TensorBoard that is reading a file waits for ever if it has gone.
                path.unlink()
                path.touch()
        now = time.time()
        self._start = now - elapsed
        # It moves on only to a later name, even within a second or under another machine's clock.
        stamp = max([int(now), *(int(path.name.split(".")[3]) + 1 for path in earlier)])
        self._writer = RecordWriter((folder / f"events.out.tfevents.{stamp}.rlrun").open("wb"))
        self._write(Event(wall_time=now, file_version="brain.Event:2"))
        if earlier:
            # It forgets what it has from this step on, at each start but the first that it meets.
            restart = SessionLog(status=SessionLog.START)
            for _ in range(2):
                self._write(Event(wall_time=now, step=self._first_step, session_log=restart))
        for row in rows:
            self.append({name: float(cell) for name, cell in row.items() if cell})

    def append(self, row: Row) -> None:
        values = [Summary.Value(tag=name, simple_value=figure) for name, figure in row.items()]
        when = self._start + row.get("time/elapsed", 0)
        self._add(Summary(value=values), int(row["steps"]), when)

    def add_settings(self, settings: Row, name: str) -> None:
        """For the hyperparameter view."""
        self._add(hparams_pb(settings, name, self._start), 0, self._start)

    def add_video(self, gif: Path, steps: int) -> None:
        image = Summary.Image(encoded_image_string=gif.read_bytes())
        self._add(Summary(value=[Summary.Value(tag="video", image=image)]), steps, time.time())

    def _add(self, summary: Summary, steps: int, when: float) -> None:
        if steps >= self._first_step:
            self._write(Event(wall_time=when, step=steps, summary=summary))

    def _write(self, event: Event) -> None:
        self._writer.write(event.SerializeToString())
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
