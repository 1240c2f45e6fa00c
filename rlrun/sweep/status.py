"""How each job of a sweep stands, read from its folder, and the table of them all."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rlrun.errors import InputError
from rlrun.run.directory import RunDirectory
from rlrun.run.messages import number
from rlrun.run.progress import progress_file, read_progress


@dataclass(frozen=True)
class JobStatus:
    name: str
    status: str
    error: str | None = None
    latest: dict[str, float] = field(default_factory=dict)  # the last value of each metric
    score: float | None = None

    @staticmethod
    def of(folder: Path, objective: str) -> "JobStatus":
        if not (run := RunDirectory(folder)).exists():
            return JobStatus(folder.name, "not begun")
        try:
            record, latest = run.record(), {}
            if progress_file(folder).exists():
                latest = read_progress(run, finished=record.get("status") == "finished").latest()
        except (InputError, OSError) as error:
            return JobStatus(folder.name, "failed", str(error))
        status, score = str(record.get("status")), latest.get(objective, math.nan)
        cause = str(record.get("error")).strip().partition("\n")[0] if status == "failed" else None
        return JobStatus(
            folder.name, status, cause, latest, score if math.isfinite(score) else None
        )

    def cells(self) -> list[str]:
        steps, seconds = self.latest.get("steps"), self.latest.get("time/elapsed")
        return [
            self.name,
            self.status,
            "-" if steps is None else f"{steps:,.0f}",
            "-" if seconds is None else str(timedelta(seconds=round(seconds))),
            "-" if self.score is None else number(self.score),
        ]


def table(statuses: Sequence[JobStatus], objective: str) -> str:
    """A name that would push its numbers off the screen gets a line of its own, above them."""
    rows = [["job", "status", "steps", "time", objective], *(s.cells() for s in statuses)]
    _, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    room = shutil.get_terminal_size().columns - sum(2 + width for width in widths)
    indent = min(max(len(row[0]) for row in rows), max(room, len("job")))
    lines = []
    for name, *cells in rows:
        start = name.ljust(indent) if len(name) <= indent else f"{name}\n{' ' * indent}"
        columns = zip(cells, "<>>>", widths, strict=True)
        lines.append(start + "".join(f"  {cell:{side}{width}}" for cell, side, width in columns))
    return "\n".join(lines)
