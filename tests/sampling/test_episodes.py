from dataclasses import replace

import numpy as np
import pytest

from rlrun.envs.vector import SerialEnvs
from rlrun.nets.policy import RandomActor
from rlrun.sampling.collector import Collector
from rlrun.sampling.episodes import Episode, ended_episodes, summarise
from tests.support import assembled
from tests.toys import toy
from tests.toys.walks import Winner


@pytest.fixture(scope="module")
def spaces():
    with assembled(*toy("Winner")) as (algorithm, _, _):
        return algorithm.policy.spaces


@pytest.mark.parametrize(
    ("key", "at", "counts"),
    [
        ("success", 2, True),
        ("success", 12, True),
        ("is_success", 2, False),
        ("is_success", 12, True),
    ],
)
@pytest.mark.parametrize("steps", [1, 5, 60])
def test_success_is_counted_as_each_suite_does_across_batches_and_resumes(
    spaces, key, at, counts, steps
):
    episodes, saved = [], None
    for _ in range(60 // steps):
        collector = Collector(SerialEnvs([Winner(key, at), Winner(key, at)], spaces), seed=0)
        if saved:
            collector.restore(saved)
        episodes += ended_episodes(collector.steps(RandomActor(spaces), steps))
        saved = collector.snapshots()
    assert {(episode.length, episode.success) for episode in episodes} == {(7, 0), (12, counts)}


def test_a_summary_has_only_what_is_known():
    assert summarise([]) == {}
    plain = [Episode(1.0, 2, None), Episode(4.0, 6, None)]
    assert summarise(plain) == {"return_mean": 2.5, "length_mean": 4}
    assert summarise([*plain, Episode(0, 1, 1.0), Episode(0, 1, 0.0)])["success_rate"] == 0.25


@pytest.mark.parametrize(
    ("info", "names"),
    [
        ({}, [None, None]),
        ({"task": [3, 0]}, ["3", "0"]),
        ({"task": [0.5, 1e9]}, [None, None]),
        ({"task": [3, 0], "task/left": [1, 0], "task/right": [np.nan, 1]}, ["left", "right"]),
    ],
)
def test_an_episode_is_of_the_task_that_info_names_or_numbers(spaces, info, names):
    envs = SerialEnvs([Winner("success", 2), Winner("success", 2)], spaces)
    batch = Collector(envs, seed=0).steps(RandomActor(spaces), 1)
    given = {key: np.array([values], float) for key, values in info.items()}
    batch = replace(batch, terminated=np.ones((1, 2), bool), info=given)
    assert [episode.task for episode in ended_episodes(batch)] == names


def test_each_task_is_summarised_apart():
    summary = summarise(
        [Episode(1, 2, 1.0, "10"), Episode(3, 2, 0.0, "10"), Episode(8, 2, None, "9")]
    )
    assert list(summary.items())[3:] == [
        ("task/9/return_mean", 8),
        ("task/10/return_mean", 2),
        ("task/10/success_rate", 0.5),
    ]
