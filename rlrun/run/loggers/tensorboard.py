"""TensorBoard events, by environment step."""

import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rlrun.run.loggers.csv_files import Row
from rlrun.run.loggers.metrics import Logger, MetricsLogger
from rlrun.secrets import masked, redacted


class TensorBoardLogger(Logger):
    """Each start of a run writes a new event file, which takes the place of those before it."""

    def __init__(self, swept: Row) -> None:
        """`swept` holds the settings that set this run apart, for the hyperparameter view."""
        self._swept = {
            k: redacted(v) if isinstance(v, str) else v for k, v in masked(swept).items()
        }

    def open(self, source: MetricsLogger) -> None:
        """Where progress.csv has lost rows, the earlier events stand."""
        folder, kept = source.folder, source.lost_until
        earlier = list(folder.glob("events.out.tfevents.[0-9]*.rlrun"))
        self._first_step = kept + 1 if kept and earlier else 0
        if not self._first_step:
            for path in earlier:
                # Emptied, since a TensorBoard that is reading a file waits for ever if it has gone.
                path.unlink()
                path.touch()
        now = time.time()
        self._start = now - source.elapsed
        # It moves on only to a later name, even within a second or under another machine's clock.
        stamp = max([int(now), *(int(path.name.split(".")[3]) + 1 for path in earlier)])
        self._writer = RecordWriter((folder / f"events.out.tfevents.{stamp}.rlrun").open("wb"))
        self._write(Event(wall_time=now, file_version="brain.Event:2"))
        if earlier:
            # It forgets what it has from this step on, at each start but the first that it meets.
            restart = SessionLog(status=SessionLog.START)
            for _ in range(2):
                self._write(Event(wall_time=now, step=self._first_step, session_log=restart))
        for row in source.progress.rows():
            self.write({name: float(cell) for name, cell in row.items() if cell})
        if self._swept:
            name = redacted("/".join(folder.resolve().parts[-2:]))
            self._add(hparams_pb(self._swept, name, self._start), 0, self._start)

    def write(self, row: Row) -> None:
        values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items()]
        when = self._start + row.get("time/elapsed", 0)
        self._add(Summary(value=values), int(row["steps"]), when)

    def write_video(self, gif: Path, steps: int) -> None:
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
