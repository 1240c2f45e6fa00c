"""`set_progress`, the numbers in `info`, and defaults for many environments."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlrun.run.info_stats import InfoStats
from rlrun.types import Batch
from tests.support import assert_resumes_exactly, column, composed, evaluate, table, train
from tests.toys import toy

SMALL = ["batch_size=20", "sampler.n_envs=2"]


@pytest.mark.parametrize(
    "words",
    [
        toy("Told"),
        toy("Told", hidden=True),
        pytest.param([*toy("Told"), "sampler=process"], marks=pytest.mark.long),
        pytest.param(
            [*toy("Told"), "env.wrappers=[gymnasium.wrappers.TimeAwareObservation]"],
            marks=pytest.mark.long,
        ),
    ],
    ids=str,
)
def test_a_curriculum_is_told_the_progress_and_evaluation_gets_one(words):
    words = [*words, *SMALL, "env.max_episode_length=99", "eval.every=1", "eval.episodes=1"]
    run = assert_resumes_exactly(*words, stop=4, end=5)
    assert column(run, "info/told") == pytest.approx([0, 0.2, 0.4, 0.6, 0.8])
    assert column(run, "eval/return_mean") == [25] * 5
    assert evaluate(run)["return_mean"] == 25


def test_a_vector_environment_is_told_too():
    run = train(*toy("Pucks"), *SMALL, "n_epochs=4", "eval.every=1")
    assert column(run, "info/reach") == pytest.approx([1, 1.25, 1.5, 1.75])


def test_nested_and_rare_numbers_have_means_rates_and_sums():
    wrapper = "env.wrappers=[gymnasium.wrappers.RecordEpisodeStatistics]"
    run = train(*toy("Parts"), wrapper, "sampler.n_envs=1", "batch_size=8", "n_epochs=1")
    logged = {name: float(cell) for name, cell in table(run)[0].items() if name.startswith("info")}
    assert logged == {
        "info/reward/time": 2.5,
        "info_sum/reward/time": 10,
        "info/reward/deep/cost": -0.5,
        "info_sum/reward/deep/cost": -2,
        "info/reward/bonus": 10,
        "info_rate/reward/bonus": 1 / 8,
        "info_sum/reward/bonus": 5,
        "info/task.distance": 2,
        "info_sum/task.distance": 8,
        "info/episode/l": 4,
        "info_rate/episode/l": 0.25,
        "info_sum/episode/l": 4,
        "info/episode/r": 0,
        "info_rate/episode/r": 0.25,
        "info_sum/episode/r": 0,
    }


@given(seed=st.integers(0, 999), cuts=st.sets(st.integers(1, 29)), skipped=st.integers(0, 4))
def test_sums_over_episodes_are_those_of_a_plain_loop_however_batches_are_cut(seed, cuts, skipped):
    """It misses the first `skipped` steps, so it must leave out the episodes that they begin."""
    rng, shape = np.random.default_rng(seed), (30, 3)
    valid, done = rng.random(shape) < 0.8, rng.random(shape) < 0.25
    values = np.where(rng.random(shape) < 0.5, rng.normal(size=shape), np.nan)
    step, sums = np.zeros(shape, int), []
    for env in range(3):
        episode = []
        for t in np.flatnonzero(valid[:, env]):
            step[t, env] = len(episode)
            episode.append(t)
            if done[t, env]:
                sums += [np.nansum(values[episode, env])] * bool(episode[0] >= skipped)
                episode = []
    unused = dict.fromkeys(Batch.__dataclass_fields__, np.zeros(shape, bool))
    own = {"valid": valid, "terminated": done, "step": step, "info": {"x": values}}
    batch, stats = Batch(**unused | own), InfoStats(sums=True)
    bounds = sorted({skipped, 30, *(cut for cut in cuts if cut > skipped)})
    for start, stop in pairwise(bounds):
        stats.add(batch[start:stop])
    assert stats.summary()["info_sum/x"] == pytest.approx(np.mean(sums))


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ([], (24576, 12_000_000, 3072)),
        (["sampler.n_envs=64"], (2048, 1_000_000, 256)),
        (["total_steps=5000", "algo.minibatch_size=64"], (24576, 5000, 64)),
        (["n_epochs=3", "algo.n_minibatches=4"], (24576, None, None)),
        (["batch_size=2048"], (2048, 1_000_000, 256)),
        (["batch_episodes=5"], (None, 1_000_000, 256)),
        (["algo=a2c"], (5120, 64_000_000, None)),
    ],
)
def test_defaults_grow_with_the_environments_and_the_users_own_values_stay(words, wanted):
    config = composed(*toy("Pucks"), "sampler.n_envs=1024", *words)
    assert (config["batch_size"], config["total_steps"], config["algo"]["minibatch_size"]) == wanted


def test_an_off_policy_run_keeps_its_number_of_updates():
    few, many = (composed(*toy("Pucks"), "algo=sac", f"sampler.n_envs={n}") for n in (8, 1024))
    assert few["algo"]["updates_per_step"] == 1 and many["batch_size"] == 24576
    assert many["total_steps"] * many["algo"]["updates_per_step"] == pytest.approx(1e6)
    short = composed(*toy("Pucks"), "algo=sac", "sampler.n_envs=1024", "total_steps=300000")
    assert (many["algo"]["warmup_steps"], short["algo"]["warmup_steps"]) == (245_760, 30_000)
