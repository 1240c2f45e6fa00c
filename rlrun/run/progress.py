"""Reading the metrics that a run has logged, for reports and sweeps.

They come from the original of `progress.csv`. A run from before 0.3.0 has only that file itself,
which a spreadsheet may have saved again.
"""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rlrun.errors import InputError
from rlrun.run.directory import PROGRESS, RunDirectory
from rlrun.run.loggers.csv_files import original
from rlrun.run.spreadsheet import delimiter, have_decimal_commas, opened, plain_number
from rlrun.types import Array


@dataclass(frozen=True)
class Progress:
    path: Path
    names: list[str]
    rows: list[list[str]]

    @staticmethod
    def read(path: Path, *, finished: bool) -> "Progress":
        try:
            with opened(path) as file:
                return Progress(path, *_cells(file.read(), finished))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        except (ValueError, csv.Error) as error:
            raise _damaged(path, error) from None

    def columns(self, names: Sequence[str]) -> Array:
        """[rows, names], in order of steps, with NaN for a blank."""
        if self.rows and (missing := [name for name in names if name not in self.names]):
            raise _damaged(self.path, f"it has no {missing[0]} column")
        places = [self.names.index(name) for name in ("steps", *names) if name in self.names]
        table = self._numbers([row[i] for row in self.rows for i in places])
        table = table.reshape(-1, 1 + len(names))
        table = table[np.isfinite(table[:, 0])]
        return table[table[:, 0].argsort(kind="stable"), 1:]

    def latest(self) -> dict[str, float]:
        """The last value of each metric."""
        steps = self._numbers([row[self.names.index("steps")] for row in self.rows])
        cells: dict[str, str] = {}
        for index in np.nan_to_num(steps).argsort(kind="stable"):
            row = zip(self.names, self.rows[index], strict=True)
            cells |= {name: cell for name, cell in row if name and cell}
        return dict(zip(cells, self._numbers([*cells.values()]).tolist(), strict=True))

    def _numbers(self, cells: list[str]) -> Array:
        try:
            return _numbers(cells)
        except ValueError as error:
            raise _damaged(self.path, error) from None


def progress_file(folder: Path) -> Path:
    return path if (path := original(folder / PROGRESS)).exists() else folder / PROGRESS


def read_progress(run: RunDirectory, *, finished: bool) -> Progress:
    progress = Progress.read(progress_file(run.path), finished=finished)
    if finished:
        name, end = _end(run)
        if (found := np.nanmax(progress.columns([name]), initial=0)) < end:
            raise InputError(
                f"{progress.path} is cut short: its {name} column ends at {found:,.0f}, and the "
                f"run reached {end:,}. Restore it from a copy."
            )
    return progress


def _end(run: RunDirectory) -> tuple[str, int]:
    """A column, and the least that a finished run's last row has there."""
    if epochs := run.epochs():
        return "epoch", max(epochs)
    budget = {} if run.record().get("stopped_by") else run.config()
    for name, key in (("epoch", "n_epochs"), ("steps", "total_steps")):
        if isinstance(budget.get(key), int | float):
            return name, int(budget[key])
    return "steps", 0


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({str(cause)[:100]}).")


def _cells(text: str, finished: bool) -> tuple[list[str], list[list[str]]]:
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter(text))
    header, *rows = [line for line in lines if any(line)] or [[]]
    if "steps" not in header:
        raise ValueError("it has no steps column")
    if rows and not text.endswith(("\n", "\r")):
        if len(rows[-1]) < len(header):
            rows.pop()
        elif not finished:
            rows[-1][-1] = ""  # it may lack some digits
    # A spreadsheet may leave out the blank cells at a row's end, but the time is never blank.
    fewest = header.index("time/elapsed") + 1 if "time/elapsed" in header else 0
    for number, row in enumerate(rows, 2):
        if not fewest <= len(row) <= len(header):
            raise ValueError(f"row {number} does not have {len(header)} cells")
        row += [""] * (len(header) - len(row))
    return header, rows


def _numbers(cells: list[str]) -> Array:
    comma = have_decimal_commas(cells)
    return np.array([float(plain_number(cell, comma) or math.nan) for cell in cells])
