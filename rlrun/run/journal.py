"""A run's figures, on their way to the CSV files and TensorBoard."""

import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from rlrun.run.board import Board
from rlrun.run.directory import EPISODES, PROGRESS, VIDEOS
from rlrun.run.episode_stats import EpisodeStats
from rlrun.run.tables import ORIGINALS, Row, Table, original
from rlrun.sampling.episodes import Episode
from rlrun.secrets import masked, redacted
from rlrun.types import Metrics, State

_ALWAYS = ["epoch", "steps", "return_mean", "length_mean", "return_recent", "eval/return_mean"]


def _cells(episode: Episode) -> dict[str, float | str]:
    cells = {
        "return": episode.score,
        "length": episode.length,
        "success": episode.success,
        "task": episode.task,
        "trial_episode": episode.trial_episode,
    }
    return {name: cell for name, cell in cells.items() if cell is not None}


def copy_logs(source: Path, fork: Path) -> None:
    """From one run's folder to that of a run that goes on from one of its checkpoints."""
    (fork / ORIGINALS).mkdir(exist_ok=True)
    for name in (PROGRESS, EPISODES):
        log = original(Path(name)) if original(source / name).exists() else name
        with suppress(FileNotFoundError):  # the journal says so when it rolls them back
            shutil.copyfile(source / log, fork / log)
    if (source / VIDEOS).is_dir():
        shutil.copytree(source / VIDEOS, fork / VIDEOS, copy_function=shutil.copyfile)
        (fork / VIDEOS).chmod(fork.stat().st_mode)  # the source may be read-only


class Journal:
    def __init__(self, tally: EpisodeStats) -> None:
        self._tally = tally
        self._progress = Table(PROGRESS, _ALWAYS)
        self._episodes = Table(EPISODES, ["epoch", "steps", "return", "length"])
        self._figures: dict[str, list[float]] = defaultdict(list)  # since the last row
        self._elapsed_before = 0.0
        self._opened: float | None = None
        self.logged_epoch = 0  # of the last row
        self._lost_until = 0  # the step up to which TensorBoard may have rows that are lost here

    def open(self, folder: Path, swept: Row) -> list[float]:
        """Roll the logs in `folder` back to this state. Returns their `return_recent` column.

        `swept` holds the settings that set this run apart in its sweep.
        """
        for table in (self._progress, self._episodes):
            table.open(folder, self._tally.steps)
        if self._progress.lost_rows:
            self._lost_until = self._tally.steps
        self._board = Board(folder, self._progress.rows(), self._elapsed_before, self._lost_until)
        if swept:
            shown = {k: redacted(v) if isinstance(v, str) else v for k, v in masked(swept).items()}
            self._board.add_settings(shown, redacted("/".join(folder.resolve().parts[-2:])))
        self._videos = folder / VIDEOS
        for path in sorted(self._videos.glob(f"step_{'[0-9]' * 12}.gif")):
            if (steps := int(path.stem.removeprefix("step_"))) > self._tally.steps:
                path.unlink()
            else:
                self._board.add_video(path, steps)
        self._opened = self._last_row_time = time.perf_counter()
        self._last_row_steps = self._tally.steps
        return [float(cell) for row in self._progress.rows() if (cell := row["return_recent"])]

    def close(self) -> None:
        self._progress.close()
        self._episodes.close()
        self._board.close()

    @property
    def elapsed(self) -> float:
        return self._elapsed_before + (time.perf_counter() - self._opened if self._opened else 0)

    def add_video(self, record: Callable[[Path], None]) -> None:
        record(path := self._videos / f"step_{self._tally.steps:012d}.gif")
        if path.exists():  # unless there was nothing to show
            self._board.add_video(path, self._tally.steps)

    def add_epoch(self, epoch: int, metrics: Metrics) -> None:
        for name, figure in metrics.items():
            self._figures[name].append(figure)
        where = {"epoch": epoch, "steps": self._tally.steps}
        if rows := [where | _cells(episode) for episode in self._tally.take_episodes()]:
            self._episodes.append(rows)

    def write_row(self, epoch: int, evaluation: Metrics) -> Metrics:
        """One row for the epochs since the last, with the mean of each figure."""
        now, steps = time.perf_counter(), self._tally.steps
        clock = {
            "time/elapsed": self.elapsed,
            "time/steps_per_second": (steps - self._last_row_steps) / (now - self._last_row_time),
            "time/sampling": self._tally.seconds,
        }
        row: Metrics = {"epoch": epoch, "steps": steps}
        row |= {name: fmean(v) if len(v) > 1 else v[0] for name, v in self._figures.items()}
        row |= self._tally.take_summary()
        row |= {f"eval/{name}": figure for name, figure in evaluation.items()}
        row = {re.sub(r"\s", " ", name): figure for name, figure in (row | clock).items()}
        self._progress.append([row])
        self._board.append(row)
        self._figures.clear()
        self.logged_epoch, self._last_row_time, self._last_row_steps = epoch, now, steps
        return row

    def state_dict(self) -> State:
        return {
            "progress": self._progress.state_dict(),
            "episodes": self._episodes.state_dict(),
            "figures": self._figures,
            "logged_epoch": self.logged_epoch,
            "lost_until": self._tally.steps if self._progress.lost_rows else self._lost_until,
            "elapsed": self.elapsed,
            "tally": self._tally.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self._progress.load_state_dict(state["progress"])
        self._episodes.load_state_dict(state["episodes"])
        self._figures.update(state["figures"])
        self.logged_epoch, self._elapsed_before = state["logged_epoch"], state["elapsed"]
        self._lost_until = state.get("lost_until", 0)  # absent before 0.3.0
        self._tally.load_state_dict(state["tally"])
