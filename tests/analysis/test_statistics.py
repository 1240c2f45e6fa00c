"""The report's statistics, against answers worked out by hand."""

import numpy as np
import pytest

from rlrun.analysis.report.statistics import Line, band, differ_significantly, summarize


def test_the_interquartile_mean_ignores_the_outer_quarters():
    result = summarize(np.array([1000.0, 2, 3, 4, 5, -50, 1, 7]))
    assert (result.seeds, result.mean, result.iqm) == (8, 121.5, 3.5)


def test_with_many_seeds_the_interval_is_the_normal_one_and_repeats():
    values = np.random.default_rng(0).normal(10, 3, 400)
    half = 1.96 * values.std() / 20
    expected = values.mean() - half, values.mean() + half
    assert summarize(values).interval == pytest.approx(expected, abs=0.05 * half)
    assert summarize(values) == summarize(values)


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_a_band_holds_the_true_mean_95_times_in_100(seeds):
    """Each of its points is a trial, and the table's interval is the band's."""
    x, rng, held = np.arange(300.0), np.random.default_rng(seeds), []
    for _ in range(60):
        values = rng.normal(10, 3, (seeds, len(x)))
        line = band([Line(x, y, True) for y in values], smooth=1)
        held += list((line.low < 10) & (line.high > 10))
    assert summarize(values[:, -1]).interval == pytest.approx((line.low[-1], line.high[-1]))
    assert np.mean(held) == pytest.approx(0.95, abs=0.007)  # four standard errors


def test_one_seed_has_no_interval_and_equal_seeds_have_an_empty_one():
    assert summarize(np.array([3.0])).interval is None
    assert summarize(np.full(4, 500.0)).interval == (500, 500)


@pytest.mark.parametrize(
    ("a", "b", "apart"),
    [
        ([100, 101], [0, 1], False),
        ([2.3, 3.3, 4.3], [0, 1, 2], True),  # t = 2.82, and 4 degrees of freedom ask for 2.78
        ([2.2, 3.2, 4.2], [0, 1, 2], False),
        ([5, 5, 5], [5, 5, 5], False),
        ([5, 5, 5], [4, 4, 4], True),
    ],
)
def test_telling_groups_apart(a, b, apart):
    assert (
        differ_significantly(summarize(np.array(a, float)), summarize(np.array(b, float))) is apart
    )


@pytest.mark.parametrize(("finished", "last"), [(True, 35), (False, 60)])
def test_a_short_run_stays_in_the_mean_only_if_it_has_finished(finished, last):
    short, long = np.array([1.0, 4, 10]), np.array([2.0, 20])
    line = band([Line(short, short, finished), Line(long, 3 * long, True)], smooth=1)
    both = line.x <= 10
    assert (line.x[0], line.x[-1], line.mean[-1]) == (2, 20, last)
    np.testing.assert_allclose(line.mean[both], 2 * line.x[both])
    ends = np.outer([2 - 12.7062, 2 + 12.7062], line.x[both])  # Student's t, for two seeds
    np.testing.assert_allclose([line.low[both], line.high[both]], ends, rtol=1e-5)
    assert (line.whole == (both | finished)).all()


def test_smoothing_looks_only_backwards():
    line = band([Line(np.arange(4.0), np.array([6.0, 0, 0, 3]), True)], smooth=3)
    assert np.interp([0, 1, 2, 3], line.x, line.mean) == pytest.approx([6, 3, 2, 1], abs=0.01)
