"""`log.trackers`: the run's side of W&B and MLflow.

Each tracker has a process of its own. So it cannot fail, stall or crash the run, draw from its
random generators, or see its command line. It is sent nothing that has a secret in it.
"""

import logging
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.config.keys import Config, as_text, flatten
from rlrun.config.settings import LogSettings
from rlrun.extras import require_extra
from rlrun.run.loggers.metrics import Logger, MetricsLogger, clips_in
from rlrun.run.loggers.tracker_process import FOLDER, Tracked, serve
from rlrun.secrets import masked, redacted
from rlrun.system import describe_exit, start_child
from rlrun.types import Metrics

log = logging.getLogger(__name__)

CLOSING_SECONDS = 60
_QUIET = {"WANDB_ERROR_REPORTING": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}


def check_trackers(settings: LogSettings) -> None:
    for name in settings.trackers:
        require_extra(name, f"log.trackers=[{name}]", name)


class TrackerLogger(Logger):
    def __init__(self, name: str, project: str, config: Config, run_id: str, swept: bool) -> None:
        self._name, self._project, self._id, self._swept = name, project, run_id, swept
        shown = flatten(masked(config))
        self._config = {redacted(key): _plain(value) for key, value in shown.items()}
        self._outbox: queue.SimpleQueue[tuple[str, int, Any]] = queue.SimpleQueue()
        self._failed, self._sent = False, 0
        self._handled = sys.exception()  # by the program that began the run

    def open(self, source: MetricsLogger) -> None:
        """It is sent the whole run so far, and passes over what it has."""
        folder = source.folder.resolve()
        sweep = folder.parent if self._swept else None
        run = Tracked(
            tracker=self._name,
            project=self._project,
            id=self._id,
            name=redacted(folder.name),
            folder=folder,
            sweep=sweep,
            group=redacted(sweep.name) if sweep else None,
            config=self._config,
        )
        self._log = source.folder / FOLDER / f"{self._name}.log"
        self._process, self._connection = start_child(serve, with_code=False, variables=_QUIET)
        self._sender = threading.Thread(target=self._send, args=[run], daemon=True)
        self._sender.start()
        clips = clips_in(folder)
        for row in source.progress.rows():
            while clips and clips[0][1] <= float(row["steps"]):
                self.write_video(*clips.pop(0))
            self.write({name: float(cell) for name, cell in row.items() if cell})

    def write(self, row: Metrics) -> None:
        self._sent = int(row["steps"])
        self._post("row", self._sent, {redacted(name): float(x) for name, x in row.items()})

    def write_video(self, gif: Path, steps: int) -> None:
        if steps > self._sent:  # or `open` has sent it, in its place among the rows
            self._post("video", steps, gif.resolve())

    def _post(self, kind: str, steps: int, content: Any) -> None:
        if not self._failed:
            self._outbox.put((kind, steps, content))
            if self._process.poll() is not None:
                self._give_up(describe_exit(self._process.returncode))

    def _send(self, run: Tracked) -> None:
        """In a thread, since a tracker that hangs leaves the pipe full."""
        with suppress(OSError):
            self._connection.send(run)
            while (message := self._outbox.get())[0] != "end":
                self._connection.send(message)
            self._connection.send(message)

    def close(self) -> None:
        """A `with` block calls this, and a new error that is passing means that the run failed."""
        self._outbox.put(("end", self._sent, sys.exception() is self._handled))
        try:
            if self._process.wait(CLOSING_SECONDS):
                self._give_up(describe_exit(self._process.returncode))
        except subprocess.TimeoutExpired:
            self._give_up(f"had not finished after {CLOSING_SECONDS} s")
        finally:
            self._process.kill()
            self._process.wait()
            self._sender.join()
            self._connection.close()

    def _give_up(self, cause: str) -> None:
        if not self._failed:
            self._failed = True
            with suppress(OSError, EOFError):
                cause = self._connection.recv() if self._connection.poll() else cause
            message = "The %s tracker has failed (%s), and the run does without it. See %s."
            log.warning(message, self._name, cause, self._log)


def _plain(value: Any) -> Any:
    is_number = value is None or isinstance(value, bool | int | float)
    return value if is_number else redacted(as_text(value))
