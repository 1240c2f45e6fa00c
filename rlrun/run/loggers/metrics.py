"""Gathering a run's metrics into rows, and handing those to its loggers."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import fmean

from rlrun.run.directory import EPISODES, PROGRESS, VIDEOS
from rlrun.run.episode_stats import EpisodeStats
from rlrun.run.loggers.csv_files import CsvLogger
from rlrun.sampling.episodes import AGENT, Episode
from rlrun.types import Metrics, State

_ALWAYS = ["epoch", "steps", "return_mean", "length_mean", "return_recent", "eval/return_mean"]


class Logger:
    """Shows what the CSV files hold. Those alone are saved with a checkpoint, and rolled back."""

    def open(self, source: "MetricsLogger") -> None:
        """Catch up with what `source` has logged so far."""

    def write(self, row: Metrics) -> None:
        """A new row of progress.csv."""

    def write_video(self, gif: Path, steps: int) -> None:
        """A clip of the policy."""

    def close(self) -> None:
        """However the run has ended."""


class MetricsLogger:
    def __init__(self, stats: EpisodeStats) -> None:
        self.stats = stats
        self.progress = CsvLogger(PROGRESS, _ALWAYS)
        self.logged_epoch = 0  # of the last row
        self.lost_until = 0  # the step up to which progress.csv has lost rows
        self._episodes = CsvLogger(EPISODES, ["epoch", "steps", "return", "length"])
        self._metrics: dict[str, list[float]] = defaultdict(list)  # since the last row
        self._elapsed_before = 0.0
        self._opened: float | None = None

    @contextmanager
    def writing(self, folder: Path, epoch: int, loggers: Sequence[Logger]) -> Iterator[None]:
        """First rolls the logs in `folder` back to this state, which is that of `epoch`."""
        self.folder, self.first_epoch, self._loggers = folder, epoch, loggers
        with ExitStack() as stack:
            for table in (self.progress, self._episodes):
                table.open(folder, self.stats.steps)
                stack.enter_context(closing(table))
            if self.progress.lost_rows:
                self.lost_until = self.stats.steps
            for logger in loggers:
                logger.open(self)
                stack.enter_context(closing(logger))
            for path, steps in clips_in(folder):
                if steps > self.stats.steps:
                    path.unlink()
                else:
                    self._write_video(path, steps)
            self._opened = self._last_row_time = time.perf_counter()
            self._last_row_steps = self.stats.steps
            yield

    @property
    def elapsed(self) -> float:
        """Seconds of training, over all resumes."""
        return self._elapsed_before + (time.perf_counter() - self._opened if self._opened else 0)

    @contextmanager
    def new_video(self) -> Iterator[Path]:
        """Where to record this step's clip."""
        yield (path := self.folder / VIDEOS / f"step_{self.stats.steps:012d}.gif")
        if path.exists():  # unless there was nothing to show
            self._write_video(path, self.stats.steps)

    def _write_video(self, path: Path, steps: int) -> None:
        for logger in self._loggers:
            logger.write_video(path, steps)

    def add_epoch(self, epoch: int, metrics: Metrics) -> None:
        for name, value in metrics.items():
            self._metrics[name].append(value)
        where = {"epoch": epoch, "steps": self.stats.steps}
        if rows := [where | _cells(episode) for episode in self.stats.take_episodes()]:
            self._episodes.write(rows)

    def row(self, epoch: int, latest: Metrics, extra: Metrics) -> Metrics:
        """For the epochs since the last row, with the mean of each metric.

        `latest` holds those of an epoch that has not been added yet.
        """
        steps, seconds = self.stats.steps, time.perf_counter() - self._last_row_time
        clock = {
            "time/elapsed": self.elapsed,
            "time/steps_per_second": (steps - self._last_row_steps) / seconds,
            "time/sampling": self.stats.seconds,
        }
        values = self._metrics | {n: [*self._metrics.get(n, ()), v] for n, v in latest.items()}
        row: Metrics = {"epoch": epoch, "steps": steps}
        row |= {name: fmean(v) if len(v) > 1 else v[0] for name, v in values.items()}
        row |= self.stats.summary() | extra | clock
        return {re.sub(r"\s", " ", name): value for name, value in row.items()}

    def write_row(self, epoch: int, extra: Metrics) -> None:
        row, now = self.row(epoch, {}, extra), time.perf_counter()
        self.progress.write([row])
        for logger in self._loggers:
            logger.write(row)
        self._metrics.clear()
        self.stats.clear()
        self.logged_epoch, self._last_row_time, self._last_row_steps = epoch, now, self.stats.steps

    def state_dict(self) -> State:
        return {
            "progress": self.progress.state_dict(),
            "episodes": self._episodes.state_dict(),
            "figures": self._metrics,
            "logged_epoch": self.logged_epoch,
            "lost_until": self.stats.steps if self.progress.lost_rows else self.lost_until,
            "elapsed": self.elapsed,
            "tally": self.stats.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self.progress.load_state_dict(state["progress"])
        self._episodes.load_state_dict(state["episodes"])
        self._metrics.update(state["figures"])
        self.logged_epoch, self.lost_until = state["logged_epoch"], state["lost_until"]
        self._elapsed_before = state["elapsed"]
        self.stats.load_state_dict(state["tally"])


def clips_in(folder: Path) -> list[tuple[Path, int]]:
    """A run's clips with their steps, in order."""
    paths = sorted(folder.glob(f"{VIDEOS}/step_{'[0-9]' * 12}.gif"))
    return [(path, int(path.stem.removeprefix("step_"))) for path in paths]


def _cells(episode: Episode) -> dict[str, float | str]:
    cells = {
        "return": episode.score,
        "length": episode.length,
        "success": episode.success,
        "task": episode.task,
        "trial_episode": episode.trial_episode,
    }
    for agent, score in (episode.agents or {}).items():
        cells[re.sub(r"\s", " ", f"{AGENT}{agent}/return")] = score
    return {name: cell for name, cell in cells.items() if cell is not None}
