"""Budgets, evaluation while training, and runs that go wrong."""

import json
from pathlib import Path

import pytest
import torch

from rlrun.algos.on_policy import PolicyGradient
from tests.run.helpers import small
from tests.support import (
    assert_resumes_exactly,
    assert_same_run,
    checkpoints,
    cli,
    column,
    evaluate,
    table,
    train,
    weights,
)


def assert_finite(run):
    for checkpoint in checkpoints(run):
        for network in torch.load(checkpoint / "networks.pt", weights_only=True).values():
            assert all(tensor.isfinite().all() for tensor in network.values())


def test_the_seed_fixes_the_run_even_with_a_global_generator():
    first, second = (train(*small(env="GlobalNoise")) for _ in range(2))
    assert_same_run(first, second)
    assert weights(first) != weights(train(*small("seed=1", env="GlobalNoise")))


def test_a_step_budget_ends_with_the_epoch_that_reaches_it():
    assert column(train(*small("n_epochs=null", "total_steps=2e2")), "steps") == [96, 192, 288]


def test_an_uneven_batch_is_rounded_up_and_the_run_says_so():
    result = cli(*small("sampler.n_envs=5", "run_dir=run"))
    assert "96 is rounded up to 100" in result.out
    assert column("run", "steps") == [100, 200]


def test_whole_episodes_count_only_the_steps_taken():
    run = assert_resumes_exactly(*small("batch_size=null", "batch_episodes=4"))
    lengths = column(run, "length_mean")
    assert column(run, "steps") == [4 * sum(lengths[: i + 1]) for i in range(4)]
    assert len(table(run, "episodes.csv")) == 16


@pytest.mark.parametrize(("env", "algo"), [("GlobalNoise", "ppo"), ("hopper", "trpo")])
def test_evaluating_and_saving_never_change_the_training(env, algo):
    words = small("n_epochs=3", env=env, algo=algo)
    plain = train(*words)
    busy = train(*words, "eval.every=1", "eval.episodes=2", "eval.stochastic=true")
    assert len(column(busy, "eval/return_mean")) == 3
    assert weights(busy) == weights(plain)
    assert table(busy, "episodes.csv") == table(plain, "episodes.csv")


@pytest.mark.long
@pytest.mark.parametrize("stop", [1, 3, 4])
def test_sparse_logs_and_evaluations_resume_exactly(stop):
    words = small("log.every=2", "eval.every=3", "eval.episodes=2")
    run = assert_resumes_exactly(*words, stop=stop, end=7)
    assert column(run, "epoch") == [2, 3, 4, 6, 7]
    assert len(column(run, "eval/return_mean")) == 2


def test_the_best_checkpoint_outlives_pruning_and_a_resume():
    # Large random steps, so that the evaluations wander.
    words = small("algo.lr=0.3", "eval.every=1", "checkpoint.keep=1", "n_epochs=6", algo="vpg")
    run = train(*words)
    train(f"resume={run}", "n_epochs=12", "trust=true")
    scores = column(run, "eval/return_mean")
    best = scores.index(max(scores)) + 1
    assert best < 12
    finished = {6, scores.index(max(scores[:6])) + 1}  # the end and the best of the first budget
    kept = sorted({*finished, best, 12})
    assert [path.name for path in checkpoints(run)] == [f"epoch_{n:06d}" for n in kept]
    result = evaluate(run, "--checkpoint=best")
    assert (result["epoch"], result["return_mean"]) == (best, max(scores))


@pytest.mark.parametrize("fault", ["reward", "observation"])
def test_a_bad_number_from_the_environment_is_named_with_its_step(fault):
    words = small(f"env.kwargs.fault={fault}", "checkpoint.every=1", "run_dir=run", env="Faulty")
    result = cli(*words)
    assert result.status == 1
    assert f"environment's {fault}" in result.err
    assert "step 37" in result.err
    assert "Traceback" not in result.err
    assert len(checkpoints("run")) == 1
    assert_finite("run")
    record = json.loads(Path("run/run.json").read_text())
    assert record["status"] == "failed"
    assert "step 37" in record["error"]


def test_an_environments_exception_shows_its_own_traceback():
    result = cli(*small("env.kwargs.fault=raise", "run_dir=run", env="Faulty"))
    assert result.status == 1
    for text in (result.err, Path("run/run.log").read_text()):
        assert "walks.py" in text
        assert "ZeroDivisionError: the user's own fault" in text


@pytest.mark.parametrize("algo", ["ppo", "vpg"])
def test_a_huge_learning_rate_fails_before_it_reaches_a_checkpoint(algo):
    result = cli(*small("algo.lr=1e6", "checkpoint.every=1", "run_dir=run", algo=algo))
    assert result.status == 1
    assert "diverged in epoch 1, at step 96" in result.err
    assert not checkpoints("run")


def test_nan_in_the_very_last_update_is_not_saved(monkeypatch):
    learn = PolicyGradient.learn

    def spoil(self, batch, progress):
        metrics = learn(self, batch, progress)
        if progress >= 0.5:
            self.policy.trainable()[0].data.fill_(torch.nan)
        return metrics

    monkeypatch.setattr(PolicyGradient, "learn", spoil)
    result = cli(*small("checkpoint.every=1", "run_dir=run"))
    assert result.status == 1
    assert "epoch 2, at step 192: the policy network holds NaN" in result.err
    assert len(checkpoints("run")) == 1
    assert_finite("run")
