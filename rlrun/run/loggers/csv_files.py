"""The CSV logs, which can go back to how they stood at a checkpoint.

People open a CSV file and save it again, so each has an original with the same bytes, under a name
that no spreadsheet opens. rlrun reads the original, and the CSV file follows it.
"""

import csv
import io
import itertools
import logging
import math
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from rlrun.files import TEMPORARY, replacing, sync
from rlrun.run.directory import EPISODES, PROGRESS, VIDEOS
from rlrun.run.spreadsheet import delimiter, have_decimal_commas, opened, plain_number
from rlrun.types import State

log = logging.getLogger(__name__)

Row = Mapping[str, Any]
ORIGINALS = "metrics"  # their folder in a run
_STEPS = 1  # every table begins with the columns `epoch` and `steps`
_TEXT = {"task"}  # the columns that hold no numbers
_TORN = re.compile(rb"[\d.,e+\-\0]+")  # half a row, or the zero bytes that a power cut leaves


def original(path: Path) -> Path:
    return path.parent / ORIGINALS / f"{path.stem}.rows"


def copy_logs(source: Path, fork: Path) -> None:
    """From one run's folder to that of a run that goes on from one of its checkpoints."""
    (fork / ORIGINALS).mkdir(exist_ok=True)
    for name in (PROGRESS, EPISODES):
        log = original(Path(name)) if original(source / name).exists() else name
        with suppress(FileNotFoundError):  # the logger says so when it rolls them back
            shutil.copyfile(source / log, fork / log)
    if (source / VIDEOS).is_dir():
        shutil.copytree(source / VIDEOS, fork / VIDEOS, copy_function=shutil.copyfile)
        (fork / VIDEOS).chmod(fork.stat().st_mode)  # the source may be read-only


class CsvLogger:
    """A CSV file that gains a column whenever a row brings a new metric."""

    def __init__(self, name: str, columns: Sequence[str]) -> None:
        self._name, self._columns, self._count = name, list(columns), 0
        self.lost_rows = False

    def open(self, folder: Path, steps: int) -> None:
        """Roll back to this state, which was that of step `steps`."""
        self._path = folder / self._name
        self._original = original(self._path)
        self._restore(steps)

    def close(self) -> None:
        with suppress(OSError):  # which would hide why the run ended; the next resume repairs it
            self._repair()

    def rows(self) -> Iterator[dict[str, str]]:
        rows = self._rows()
        return (dict(zip(self._columns, row, strict=True)) for row in rows)

    def _rows(self) -> Iterator[list[str]]:
        return _sound_rows(_cells(self._original), self._columns)

    def write(self, rows: Sequence[Row]) -> None:
        self._repair()
        names = dict.fromkeys(name for row in rows for name in row)
        if new := [name for name in names if name not in self._columns]:
            wider = (row + [""] * len(new) for row in self._rows())
            self._rewrite(self._columns + new, wider)
        text = _as_text([row.get(name) for name in self._columns] for row in rows)
        for path in (self._original, self._path):
            with path.open("a", encoding="utf-8", newline="") as file:
                file.write(text)
        self._count += len(rows)
        self._left_as = self._stamps()

    def _stamps(self) -> list[tuple[int, int, int]] | None:
        """What changes when a file does, and costs nothing to read however long the file is."""
        with suppress(FileNotFoundError):
            found = map(os.stat, (self._original, self._path))
            return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in found]
        return None

    def _repair(self) -> None:
        """After whatever has been done to the files while the run was going."""
        if self._left_as is None or self._stamps() != self._left_as:
            self._restore(math.inf)

    def _restore(self, steps: float) -> None:
        self._original.parent.mkdir(exist_ok=True)
        if _line_count(self._original) <= self._count and _begins(self._path, self._original):
            self._adopt()
        if self._is_edited():
            self._keep_edit()
        expected = self._count
        rows = itertools.islice(self._rows(), expected)
        self._rewrite(self._columns, (row for row in rows if float(row[_STEPS]) <= steps))
        if self._count < expected:
            self.lost_rows = True
            log.warning("%s has lost %d of its rows.", self._path, expected - self._count)

    def _adopt(self) -> None:
        """For a run with no whole original, as before 0.3.0: take the CSV file's sound rows."""
        later = [name for name in next(_cells(self._path), []) if name not in self._columns]

        def read() -> Iterator[list[str]]:
            return _sound_rows(_in_plain_numbers(self._path, self._columns), self._columns, later)

        steps = (float(row[_STEPS]) for row in read())
        in_order = all(a <= b for a, b in itertools.pairwise(steps))
        rows = read() if in_order else iter(sorted(read(), key=lambda row: float(row[_STEPS])))
        # Metrics that the checkpoint does not know came after it, or else are the user's.
        blanks, known = [""] * len(later), len(self._columns)
        saved = (row[:known] + blanks for row in itertools.islice(rows, self._count))
        with replacing(self._original) as file:
            _write(file, itertools.chain([self._columns + later], saved, rows))

    def _is_edited(self) -> bool:
        """A kill leaves every row of the checkpoint, then more, and perhaps half of one."""
        if not os.path.lexists(self._path):
            return False
        draft = self._original.with_name(self._original.name + TEMPORARY)  # of a killed `_rewrite`
        follows = any(_begins(source, self._path) for source in (self._original, draft))
        return not follows or _line_count(self._path) <= self._count

    def _keep_edit(self) -> None:
        names = (self._path.with_suffix(f".edited-{number}.csv") for number in itertools.count(1))
        kept = self._path.rename(next(name for name in names if not os.path.lexists(name)))
        log.warning(
            "%s was changed outside rlrun, and is written afresh. Your version is kept as %s.",
            self._path,
            kept.name,
        )

    def _rewrite(self, columns: list[str], rows: Iterable[list[str]]) -> None:
        count = 0
        with replacing(self._original) as first, replacing(self._path) as second:
            lines = itertools.chain([columns], rows)
            while block := list(itertools.islice(lines, 1000)):
                first.write(text := _as_text(block))
                second.write(text)
                count += len(block)
            first.flush()
        self._columns, self._count, self._left_as = columns, count - 1, self._stamps()

    def state_dict(self) -> State:
        self._repair()
        for path in (self._original, self._path):
            sync(path)  # a checkpoint must never be ahead of the rows that it counts
        return {"columns": list(self._columns), "rows": self._count}

    def load_state_dict(self, state: State) -> None:
        self._columns, self._count = state["columns"], state["rows"]


def _write(file: Any, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(rows)


def _as_text(rows: Iterable[Iterable[Any]]) -> str:
    _write(file := io.StringIO(), rows)
    return file.getvalue()


def _cells(path: Path) -> Iterator[list[str]]:
    """Those of each whole line, as far as the file can be read."""
    with (
        suppress(FileNotFoundError, IsADirectoryError, UnicodeError, csv.Error),
        opened(path) as file,
    ):
        header = file.readline()
        lines = (line for line in itertools.chain([header], file) if line.endswith(("\n", "\r")))
        yield from csv.reader(lines, delimiter=delimiter(header))


def _in_plain_numbers(path: Path, columns: list[str]) -> Iterator[list[str]]:
    """The cells, with those of `columns` as rlrun had written them."""
    lines = _cells(path)
    yield (header := next(lines, []))
    places = {place for place, name in enumerate(header) if name in columns and name not in _TEXT}
    whole = (line for line in _cells(path) if len(line) == len(header))
    comma = have_decimal_commas(line[place] for line in whole for place in places)
    for line in lines:
        yield [plain_number(c, comma) if place in places else c for place, c in enumerate(line)]


def _sound_rows(
    lines: Iterator[list[str]], columns: list[str], others: Sequence[str] = ()
) -> Iterator[list[str]]:
    """The cells of `columns` and `others`, in each row that has numbers where `columns` should."""
    if not set(columns) <= set(header := next(lines, [])):
        return
    places = [header.index(name) for name in (*columns, *others)]
    numeric = [header.index(name) for name in columns if name not in _TEXT]
    for line in lines:
        if len(line) == len(header) and line[places[_STEPS]]:
            try:
                for place in numeric:
                    float(line[place] or 0)
            except ValueError:
                continue
            yield [line[place] for place in places]


def _lines(path: Path) -> Iterator[bytes]:
    with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
        yield from file


def _line_count(path: Path) -> int:
    return sum(line.endswith(b"\n") for line in _lines(path))


def _begins(whole: Path, part: Path) -> bool:
    """Whether `whole` begins with the lines of `part`, but for half a row at the end."""
    lines = _lines(whole)
    return all(next(lines, b"").startswith(line) or _TORN.fullmatch(line) for line in _lines(part))
