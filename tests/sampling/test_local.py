import itertools
import logging
from types import SimpleNamespace

import pytest

from rlrun.sampling import local
from rlrun.types import BatchSize
from tests.support import assembled, needs_batch
from tests.toys import toy

WALK = toy("Walk")


@pytest.mark.long
@pytest.mark.parametrize(
    ("words", "cores", "steps", "sampling", "learning", "times"),
    [
        (WALK, 4, 80, 0.4, 0.1, 1),
        (WALK, 4, 80, 0.4, 0.5, 0),  # bound by the learner
        (WALK, 4, 800, 0.15, 0.01, 0),  # a quick environment
        (WALK, 1, 80, 0.4, 0.1, 0),
        ([*WALK, "sampler.n_envs=1"], 4, 80, 0.4, 0.1, 0),
        pytest.param(
            ["env=swimmer"], 4, 8, 0.4, 0.1, 0, marks=needs_batch
        ),  # already on every core
    ],
)
def test_workers_are_suggested_once_and_only_where_they_would_help(
    monkeypatch, caplog, words, cores, steps, sampling, learning, times
):
    clock = itertools.accumulate(itertools.cycle([learning, sampling]))
    monkeypatch.setattr(local, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    monkeypatch.setattr(local, "usable_cores", lambda: range(cores))
    caplog.set_level(logging.INFO)
    with assembled(*words) as (algorithm, sampler, _):
        for _ in range(40):
            sampler.collect(algorithm.policy.actor(), BatchSize(steps=steps))
    assert caplog.text.count("5.0 ms a step on one core. sampler=process") == times
    assert caplog.text.count("sampler=process") == times
