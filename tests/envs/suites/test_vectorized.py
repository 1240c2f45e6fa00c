"""EnvPool and mjlab, on the real packages."""

from pathlib import Path

import numpy as np
import pytest

from rlrun.types import BatchSize
from tests.support import assembled, cli, column, evaluate, refused, table, train

pytestmark = pytest.mark.suite

LAB = ["env=mjlab", "sampler.n_envs=3", "batch_size=24", "env.max_episode_length=5"]


def test_envpool_learns_by_its_seed_and_says_that_a_resume_is_not_exact():
    words = ["env=envpool", "sampler.n_envs=16"]
    result = cli(*words, "total_steps=40000", "run_dir=r")
    assert "will not be exact" in result.err
    assert evaluate("r")["return_mean"] > 150  # 22 at random
    assert not [name for name in table("r")[0] if name.startswith("info")]
    assert cli("resume=r", "total_steps=42000").status == 0
    first, again, other = (table(train(*words, "n_epochs=1", f"seed={seed}")) for seed in (1, 1, 2))
    assert first == again != other


def test_envpools_time_limit_truncates_and_its_fillers_are_left_out():
    words = ["env=envpool", "env.id=CartPole-v1", "env.max_episode_length=14", "sampler.n_envs=4"]
    with assembled(*words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(400))
    assert (batch.reward[batch.valid] == 1).all() and not batch.valid.all()
    assert batch.truncated.any() and (batch.step[batch.truncated] == 13).all()
    assert np.abs(batch.observation[batch.valid & (batch.step == 0)]).max() <= 0.05


def test_envpool_gives_pictures():
    words = ["env=envpool", "env.id=Pong-v5", "policy=cnn", "sampler.n_envs=2", "batch_size=16"]
    assert column(train(*words, "n_epochs=1"), "steps") == [16]


@pytest.mark.parametrize(
    ("word", "message"),
    [("env.id=Cartpole-v1", "env.id=CartPole-v1?"), ("env.kwargs.batch_size=2", "takes no")],
)
def test_envpool_refuses_what_it_lacks(word, message):
    assert message in refused("env=envpool", word)


@pytest.mark.mjlab
def test_mjlab_trains_resumes_evaluates_and_exports():
    run = train(*LAB, "n_epochs=2", "env.kwargs.scale_rewards_by_dt=false")
    assert column(run, "length_mean") == [5, 5]
    assert any(name.startswith("info/Episode_Reward/") for name in table(run)[0])
    assert cli(f"resume={run}", "n_epochs=3").status == 0
    assert evaluate(run, "--episodes=2")["length_mean"] == 5
    exported = cli("export", run, "--out", "policy.onnx")
    assert "observation.actor" in exported.out and "critic" not in exported.out
    assert Path("policy.onnx").stat().st_size


@pytest.mark.mjlab
def test_mjlab_gives_the_last_observation_of_an_episode():
    with assembled(*LAB) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(18))
    assert batch.truncated[4].all() and not batch.terminated.any()
    for other in (batch.observation[4], batch.observation[5]):
        assert (batch.next_observation[4] != other).any(axis=1).all()


@pytest.mark.mjlab
def test_mjlab_refuses_what_it_lacks():
    assert "env.id=Mjlab-Cartpole-Balance" in refused(*LAB, "env.id=Mjlab-Cartpole-Balanse")
    assert "env.kwargs.decimation" in refused(*LAB, "env.kwargs.decimaton=2")
