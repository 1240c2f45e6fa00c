"""Showing progress: a live view on a terminal or in a notebook, and plain lines anywhere else."""

import importlib
import io
import logging
import math
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from rlrun.config.settings import RunSettings
from rlrun.nets.policy import Policy
from rlrun.run.loggers.diagnosis import KEPT, diagnose
from rlrun.run.loggers.metrics import Logger, MetricsLogger
from rlrun.run.loggers.view import chart, figures, with_spread
from rlrun.run.messages import number
from rlrun.sampling.episodes import STEP_REWARD
from rlrun.types import Metrics

log = logging.getLogger(__name__)

_CURVE_POINTS = 2000
_KEPT = {*KEPT, "return_recent"}
_CHECKS = (0.3, 1.0)  # shares of the budget at which to ask whether the run is going anywhere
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


class _Cell:
    """Under a notebook's cell, as `Live` is on a terminal."""

    def __init__(self, view: Callable[[], RenderableType]) -> None:
        self._view, self._shown = view, -math.inf

    def start(self) -> None:
        display = importlib.import_module("IPython.display").display
        self._handle = display(self._drawn(), raw=True, display_id=True)

    def refresh(self) -> None:
        if time.monotonic() - self._shown > 1:
            self.stop()

    def stop(self) -> None:
        self._handle.update(self._drawn(), raw=True)
        self._shown = time.monotonic()

    def _drawn(self) -> dict[str, str]:
        console = Console(
            file=io.StringIO(), record=True, width=96, force_jupyter=False, color_system="standard"
        )
        console.print(self._view())
        page = '<pre style="line-height:1.15">{code}</pre>'
        plain = console.export_text(clear=False)
        return {
            "text/plain": plain,
            "text/html": console.export_html(code_format=page, inline_styles=True),
        }


class TerminalLogger(Logger):
    def __init__(self, settings: RunSettings, policy: Policy, *, live: bool) -> None:
        """`live` needs the whole screen."""
        self._settings, self._line, self._left = settings, "", ""
        actions = policy.spaces.action
        self._n_values = 0 if actions.categories else actions.n_continuous
        self._may_stall = bool(policy.trainable())
        self._rows: list[Metrics] = []  # as much of them as the chart and a diagnosis need
        self._progress = 0.0
        self._latest: Metrics = {}
        self._last_line = -math.inf
        self._console = console = Console()
        self._live: Live | _Cell | None = None
        if live and console.is_jupyter:
            self._live = _Cell(partial(self._view, 96))
        elif live and console.is_interactive and console.encoding.startswith("utf"):
            self._live = Live(console=console, get_renderable=self._view, refresh_per_second=2)

    def open(self, source: MetricsLogger) -> None:
        for row in source.progress.rows():
            self._rows.append({name: float(row[name]) for name in _KEPT if row.get(name)})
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
        checks = any(self._progress < share <= progress for share in _CHECKS)
        self._progress = min(progress, 1.0)
        self._rows.append({name: row[name] for name in _KEPT if name in row})
        seconds = (now - then) * (1 - self._progress) / (self._progress - done_then or 1)
        earlier = {name: value for name, value in self._latest.items() if name != STEP_REWARD}
        # So that an evaluation stays in view until the next.
        self._latest = earlier | with_spread(row, self._n_values)
        self._line = status_line(self._latest if self._live else row)
        self._left = f"{timedelta(seconds=round(min(seconds, most_seconds, 1e9)))} left"
        pause = min(2 + (now - then) / 30, 60)  # a long run's log gets a line a minute
        if progress >= 1 or "eval/return_mean" in row or now - self._last_line >= pause:
            self._last_line = now
            level = logging.DEBUG if self._live else logging.INFO
            log.log(level, "%4.0f%%  %s  %s", 100 * self._progress, self._line, self._left)
        if checks and self._may_stall and (diagnosis := diagnose(self._rows)):
            log.info("%s", diagnosis)
        if isinstance(self._live, _Cell):
            self._live.refresh()

    def _view(self, width: int | None = None) -> RenderableType:
        bar = Table.grid(padding=(0, 1), expand=True)
        bar.add_column(ratio=1)
        bar.add_row(ProgressBar(1.0, self._progress), f"{self._progress:.0%}", self._left)
        rows = self._rows[:: -1 - len(self._rows) // _CURVE_POINTS][::-1]
        lines = []
        if rows := [row for row in rows if "return_recent" in row]:
            steps, returns = ([row[name] for row in rows] for name in ("steps", "return_recent"))
            lines = chart(steps, returns, width or self._console.width)
        drawing = Text("\n".join(lines), style="cyan", no_wrap=True)
        return Group(drawing, bar, Text(self._line), *figures(self._latest))
