"""What a report knows of one run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from rlrun.types import Array

Axis = Literal["steps", "time"]
Settings = dict[str, Any]  # plain values by dotted key, with each group's choice under its name


@dataclass(frozen=True)
class Curve:
    """The rows in which a figure was logged. There may be none."""

    steps: Array
    seconds: Array
    values: Array

    def over(self, axis: Axis) -> Array:
        return self.steps if axis == "steps" else self.seconds

    def until(self, step: float) -> "Curve":
        rows = self.steps <= step
        return Curve(self.steps[rows], self.seconds[rows], self.values[rows])


@dataclass(frozen=True)
class Change:
    """What one resume or fork changed. Before 0.3.0, a run did not record when."""

    values: dict[str, tuple[Any, Any]]  # old and new
    epoch: int | None = None
    steps: int | None = None


@dataclass(frozen=True, eq=False)
class Run:
    path: Path
    seed: int
    settings: Settings  # as they are now, with `code` for the user's code
    history: list[Change]
    typed: frozenset[str]  # the keys that its command set
    swept: frozenset[str]  # the keys that its sweep varied
    stopped_by: str  # the key under `stop` that ended it, if any
    finished: bool
    curve: Curve

    @property
    def solved(self) -> bool:
        return self.finished and self.stopped_by == "stop.return_recent"

    @property
    def last_step(self) -> float:
        return float(self.curve.steps[-1])
