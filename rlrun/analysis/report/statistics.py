"""Statistics over seeds: means, confidence intervals and a significance test."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from rlrun.types import Array

MIN_SEEDS = 3  # to claim that two groups differ
_POINTS = 300  # along a curve


class Summary(NamedTuple):
    seeds: int
    mean: float
    std: float  # NaN for one seed
    iqm: float  # the mean of the middle half
    interval: tuple[float, float] | None  # for the mean; one seed gives none


def summarize(values: Array) -> Summary:
    mean, std, low, high = map(float, _mean_and_interval(values))
    iqm = float(stats.trim_mean(values, 0.25))
    return Summary(len(values), mean, std, iqm, (low, high) if len(values) > 1 else None)


def differ_significantly(a: Summary, b: Summary) -> bool:
    """Welch's t-test at 5%."""
    if min(a.seeds, b.seeds) < MIN_SEEDS:
        return False
    if a.std == b.std == 0:
        return a.mean != b.mean
    test = stats.ttest_ind_from_stats(a.mean, a.std, a.seeds, b.mean, b.std, b.seeds, False)
    return bool(test.pvalue < 0.05)


class Band(NamedTuple):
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
    mean, _, low, high = _mean_and_interval(values)
    return Band(grid, mean, low, high, ~np.isnan(values).any(axis=0))


def _trailing_mean(values: Array, rows: int) -> Array:
    window = np.ones(min(rows, len(values)))
    counts = np.arange(1, len(values) + 1).clip(max=len(window))
    return np.convolve(values, window)[: len(values)] / counts


def _mean_and_interval(values: Array) -> tuple[Array, Array, Array, Array]:
    """Along axis 0, leaving out NaN: the mean, the standard deviation and Student's 95% interval.

    A bootstrap never reaches beyond the seeds' own range, which with three holds the true mean
    only three times in four.
    """
    seeds = np.sum(~np.isnan(values), axis=0)
    with warnings.catch_warnings(action="ignore"):  # too few seeds give NaN
        mean, std = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
        half = stats.t.ppf(0.975, seeds - 1) * std / seeds**0.5
    return mean, std, mean - half, mean + half
