"""What a few seeds can tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from rlrun.types import Array

FEWEST_SEEDS = 3  # to claim that two groups differ
_POINTS = 300  # along a curve


@dataclass(frozen=True)
class Score:
    seeds: int
    mean: float
    std: float
    iqm: float  # the mean of the middle half
    interval: tuple[float, float] | None  # for the mean; one seed gives none


def score(values: Array) -> Score:
    mean, iqm = float(values.mean()), float(stats.trim_mean(values, 0.25))
    if len(values) == 1:
        return Score(1, mean, 0.0, iqm, None)
    low, high = _interval(values)
    return Score(len(values), mean, float(values.std(ddof=1)), iqm, (float(low), float(high)))


def told_apart(a: Score, b: Score) -> bool:
    """Welch's t-test at 5%."""
    if min(a.seeds, b.seeds) < FEWEST_SEEDS:
        return False
    if a.std == b.std == 0:
        return a.mean != b.mean
    test = stats.ttest_ind_from_stats(a.mean, a.std, a.seeds, b.mean, b.std, b.seeds, False)
    return bool(test.pvalue < 0.05)


@dataclass(frozen=True)
class Band:
    """The mean over the runs that reach each point, and its interval."""

    x: Array
    mean: Array
    low: Array
    high: Array
    whole: Array  # whether all the runs reach it


class Line(NamedTuple):
    x: Array
    y: Array
    finished: bool


def band(lines: Sequence[Line], smooth: int) -> Band:
    """It starts where all the runs have begun, and an unfinished one counts as far as it goes.

    A finished run keeps its last value, or the mean would fall whenever a quick learner left it.
    """
    ends = np.array([line.x[-1] for line in lines])
    start = min(max(line.x[0] for line in lines), ends.min())
    grid = np.union1d(np.linspace(start, ends.max(), _POINTS), ends.min())
    values = np.array(
        [
            np.interp(grid, x, _trailing_mean(y, smooth), np.nan, None if finished else np.nan)
            for x, y, finished in lines
        ]
    )
    present = ~np.isnan(values)
    mean, low, high = np.full((3, len(grid)), np.nan)
    changes = np.flatnonzero((present[:, 1:] != present[:, :-1]).any(axis=0)) + 1
    for points in np.split(np.arange(len(grid)), changes):
        part = values[present[:, points[0]]][:, points]
        if len(part):
            mean[points] = part.mean(axis=0)
        if len(part) > 1:
            low[points], high[points] = _interval(part)
    return Band(grid, mean, low, high, present.all(axis=0))


def _trailing_mean(values: Array, rows: int) -> Array:
    window = np.ones(min(rows, len(values)))
    counts = np.arange(1, len(values) + 1).clip(max=len(window))
    return np.convolve(values, window)[: len(values)] / counts


def _interval(values: Array) -> tuple[Array, Array]:
    """Student's 95% interval for the mean along axis 0.

    A bootstrap never reaches beyond the seeds' own range, which with three holds the true mean
    only three times in four.
    """
    half = stats.t.ppf(0.975, len(values) - 1) * values.std(axis=0, ddof=1) / len(values) ** 0.5
    return values.mean(axis=0) - half, values.mean(axis=0) + half
