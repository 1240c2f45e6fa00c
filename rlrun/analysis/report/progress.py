"""Reading one figure from `progress.csv`, as a running job or a spreadsheet leaves it."""

import codecs
import csv
import io
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from rlrun.errors import InputError
from rlrun.types import Array

Axis = Literal["steps", "time"]
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")


@dataclass(frozen=True)
class Curve:
    """The rows in which a figure was logged. There may be none."""

    steps: Array
    seconds: Array
    values: Array

    def over(self, axis: Axis) -> Array:
        return self.steps if axis == "steps" else self.seconds


def read_curve(path: Path, metric: str, *, finished: bool) -> tuple[Curve, list[str]]:
    """The curve, and the names of all the figures in the file."""
    try:
        header, rows = _cells(path.read_bytes(), finished)
        names = ["steps", "time/elapsed", metric]
        if rows and (missing := [name for name in names[:2] if name not in header]):
            raise ValueError(f"it has no {missing[0]} column")
        columns = [header.index(name) for name in names if name in header]
        table = _numbers([[row[i] for i in columns] for row in rows if metric in header])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, csv.Error) as error:
        raise InputError(f"{path} is damaged ({str(error)[:100]}).") from None
    table = table[np.isfinite(table).all(axis=1)]
    return Curve(*table[table[:, 0].argsort(kind="stable")].T), header


def _cells(content: bytes, finished: bool) -> tuple[list[str], list[list[str]]]:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    first = re.search("[,;\t]", text)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=first[0] if first else ",")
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


def _numbers(rows: list[list[str]]) -> Array:
    """[N, 3], with NaN for a blank."""
    cells = [cell.strip() for row in rows for cell in row]
    decimal_comma = any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
    if decimal_comma:
        cells = [cell.replace(".", "") for cell in cells]
    comma = "." if decimal_comma else ""
    numbers = [float(cell.replace(",", comma)) if cell else math.nan for cell in cells]
    return np.array(numbers).reshape(-1, 3)
