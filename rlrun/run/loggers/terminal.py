"""Showing progress: a live view on a terminal, and plain lines anywhere else."""

import logging
import math
import time
from datetime import timedelta

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlrun.config.settings import RunSettings
from rlrun.run.loggers.metrics import Logger, MetricsLogger
from rlrun.run.messages import number
from rlrun.sampling.episodes import STEP_REWARD
from rlrun.types import Metrics

log = logging.getLogger(__name__)

_CURVE_ROWS, _CURVE_POINTS = 5, 2000
_BLOCKS = " ▁▂▃▄▅▆▇█"
_SHOWN = {
    "before adapting": "pre_adaptation_return_mean",
    "return": "return_recent",
    "trial": "trial_return_mean",
    "eval": "eval/return_mean",
}


def status_line(row: Metrics) -> str:
    parts = [f"epoch {row['epoch']:,}", f"steps {row['steps']:,}"]
    for label, name in _SHOWN.items():
        if name in row:
            parts.append(f"{label} {number(row[name])}")
    if STEP_REWARD in row:
        parts.append(f"reward {number(row[STEP_REWARD])} a step (no episode ended)")
    if "success_rate" in row:
        parts.append(f"success {row['success_rate']:.0%}")
    return "  ".join([*parts, f"{row['time/steps_per_second']:,.0f} steps/s"])


def curve(values: list[float], width: int) -> list[str]:
    """A chart in block characters, with its range at the left."""
    columns = [part.mean() for part in np.array_split(np.array(values), min(width, len(values)))]
    low, high = min(columns), max(columns)
    eighths = [1 + round((v - low) / (high - low or 1) * (8 * _CURVE_ROWS - 1)) for v in columns]
    labels = {0: number(low), _CURVE_ROWS - 1: number(high)}
    return [
        f"{labels.get(row, ''):>10} │"
        + "".join(_BLOCKS[min(max(n - 8 * row, 0), 8)] for n in eighths)
        for row in reversed(range(_CURVE_ROWS))
    ]


class TerminalLogger(Logger):
    def __init__(self, settings: RunSettings, live: bool) -> None:
        """`live` needs the whole screen."""
        self._settings, self._line, self._left = settings, "", ""
        self._returns: list[float] = []
        self._progress = 0.0
        self._latest: Metrics = {}
        self._last_line = -math.inf
        self._console = Console()
        self._live = None
        if live and self._console.is_interactive and self._console.encoding.startswith("utf"):
            self._live = Live(
                console=self._console, get_renderable=self._view, refresh_per_second=2
            )

    def open(self, source: MetricsLogger) -> None:
        rows = source.progress.rows()
        self._returns = [float(cell) for row in rows if (cell := row["return_recent"])]
        self._progress = self._settings.progress(source.first_epoch, source.stats.steps)
        self._start = (time.monotonic(), self._progress)
        if self._live:
            self._live.start()

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def write(self, row: Metrics) -> None:
        progress = self._settings.progress(int(row["epoch"]), int(row["steps"]))
        most_seconds = max(0, 60 * (self._settings.stop.minutes or math.inf) - row["time/elapsed"])
        now, (then, done_then) = time.monotonic(), self._start
        self._progress = min(progress, 1.0)
        if "return_recent" in row:
            self._returns.append(row["return_recent"])
        seconds = (now - then) * (1 - self._progress) / (self._progress - done_then or 1)
        self._latest.pop(STEP_REWARD, None)
        self._latest |= row  # so that an evaluation stays in view until the next
        self._line = status_line(self._latest if self._live else row)
        self._left = f"{timedelta(seconds=round(min(seconds, most_seconds, 1e9)))} left"
        pause = min(2 + (now - then) / 30, 60)  # a long run's log gets a line a minute
        if progress >= 1 or "eval/return_mean" in row or now - self._last_line >= pause:
            self._last_line = now
            level = logging.DEBUG if self._live else logging.INFO
            log.log(level, "%4.0f%%  %s  %s", 100 * self._progress, self._line, self._left)

    def _view(self) -> RenderableType:
        bar = Table.grid(padding=(0, 1), expand=True)
        bar.add_column(ratio=1)
        bar.add_row(ProgressBar(1.0, self._progress), f"{self._progress:.0%}", self._left)
        lines = []
        if values := self._returns[:: 1 + len(self._returns) // _CURVE_POINTS]:
            lines = curve(values, max(1, min(self._console.width - 13, 100)))
        return Group(Text("\n".join(lines), style="cyan"), bar, Text(self._line))
