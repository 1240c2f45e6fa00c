"""`resume=`: going on, forking, and what may change on the way."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from rlrun.config.meanings import Marks
from rlrun.config.saved import fixed_differences
from tests.run.helpers import small
from tests.support import (
    assert_resumes_exactly,
    assert_same_run,
    checkpoints,
    cli,
    column,
    evaluate,
    files,
    refused,
    table,
    train,
)


def resume(run, *words):
    result = cli(f"resume={run}", "trust=true", *words)
    assert result.status == 0, result.err
    return result


@pytest.mark.parametrize("algo", ["trpo", "ppo", "vpg"])
def test_a_finished_run_extends_as_if_it_had_always_been_longer(algo):
    words = small("log.every=3", algo=algo)
    run = train(*words)
    assert column(run, "epoch") == [2]
    resume(run, "n_epochs=4")
    assert_same_run(run, train(*words, "n_epochs=4"))


def test_a_budget_in_steps_replaces_one_in_epochs_and_must_be_larger():
    run = train(*small())
    assert "has finished" in resume(run).out
    assert "give a larger" in refused(f"resume={run}", "trust=true", "total_steps=100")
    resume(run, "total_steps=2e2")
    assert column(run, "steps") == [96, 192, 288]
    assert "total_steps=2e2" in json.loads((run / "run.json").read_text())["resumed_by"][0]


def test_a_longer_budget_stretches_a_schedule_and_says_so():
    run = train(*small("algo.lr=0.01", "algo.lr_schedule=linear", algo="vpg"))
    assert "stretches algo.lr_schedule" in resume(run, "n_epochs=4").out
    assert column(run, "lr") == pytest.approx([0.01, 0.005, 0.005, 0.0025])


def test_an_automatic_schedule_falls_once_the_budget_is_long_enough_to_settle():
    run = train(*small(algo="ppo"))
    assert column(run, "lr") == [1e-3, 1e-3]
    stop = "stop.metric=epoch", "stop.above=3"
    assert "stretches algo.lr_schedule" in resume(run, "total_steps=20000", *stop).out
    assert column(run, "lr")[-1] == pytest.approx(1e-3 * (1 - column(run, "steps")[1] / 20_000))
    assert yaml.safe_load((run / "config.yaml").read_text())["algo"]["lr_schedule"] == "auto"


def test_overrides_are_applied_announced_and_saved():
    run = train(*small("algo.lr=0.01", "algo.target_kl=null", algo="ppo"))
    changes = ["algo.lr=0.002", "batch_size=30", "algo.n_minibatches=2", "algo.update_epochs=3"]
    result = resume(run, "n_epochs=3", *changes, "eval.every=3", "threads=2")
    assert "algo.lr from 0.01 to 0.002" in result.out
    assert "With another threads" in result.err
    last = table(run)[-1]
    assert (last["lr"], last["steps"], last["updates"]) == ("0.002", "222", "6")
    assert last["eval/return_mean"]
    assert yaml.safe_load(cli(f"resume={run}", "trust=true", "--cfg=job").out)["batch_size"] == 30


def test_other_overrides_are_refused_by_name():
    run = train(*small(algo="ppo", env="cartpole"))
    for word, advice in [
        ("policy.hidden_sizes=[3]", "policy.hidden_sizes is [64,64] there, not [3]"),
        ("baseline.hidden_sizes=[3]", "baseline.hidden_sizes"),
        ("seed=1", "seed is 0 there, not 1"),
        ("env=acrobot", "env is cartpole there, not acrobot"),
        ("env.kwargs.g=1", "env.kwargs.g is unset there"),
        ("env.normalize_obs=false", "env.normalize_obs"),
        ("algo=trpo", "algo is ppo there"),
        ("algo.optimizer=sgd", "algo.optimizer"),
        ("sampler.n_envs=4", "sampler.n_envs"),
        ("sampler=importance", "sampler._target_"),
        ("algo.dicount=0.9", "Did you mean algo.discount?"),
        ("algo.discount=1.5", "algo.discount=1.5 is not allowed"),
        ("checkpoint.every=1.5", "should be a whole number"),
        ("+seed.low=1", "seed is one value"),
        ("algo.lr=1,2", "a single key=value"),
    ]:
        assert advice in refused(f"resume={run}", "n_epochs=3", word)


def test_the_original_command_may_be_repeated_beside_resume():
    words = small("run_dir=run", "env.kwargs.offset=1")
    train(*words)
    resume("run", *words, "experiment=null", "n_epochs=3")
    assert column("run", "epoch") == [1, 2, 3]


def test_a_run_moves_among_the_samplers_that_only_carry_it():
    def config(name, **keys):
        return {"sampler": {"_target_": f"rlrun.parts.{name}Sampler", "n_envs": 4, **keys}}

    workers = config("Process", n_workers=2)
    for other in (config("Local"), config("Ray", n_workers=3, address="auto")):
        assert fixed_differences(workers, other, Marks()) == ""
        assert fixed_differences(other, workers, Marks()) == ""
    assert "sampler._target_" in fixed_differences(config("Importance"), workers, Marks())


@pytest.mark.long
def test_a_run_goes_on_in_workers_and_comes_back():
    run = train(*small())
    assert (
        "another sampler" in resume(run, "n_epochs=3", "sampler=process", "sampler.n_workers=2").err
    )
    resume(run, "n_epochs=4", "sampler=local")
    assert column(run, "return_mean") == pytest.approx(
        column(train(*small("n_epochs=4")), "return_mean"), rel=1e-3
    )


def test_an_older_checkpoint_forks_and_destroys_nothing():
    run = train(*small("n_epochs=4", "checkpoint.every=1", "checkpoint.keep=all", "eval.every=2"))
    before, older = files(run), checkpoints(run)[2]
    assert "another run_dir" in refused(f"resume={older}", f"run_dir={run}", "trust=true")
    fork = train(f"resume={older}", "trust=true")
    assert fork != run
    assert files(run) == before
    assert_same_run(fork, run)
    best = evaluate(run, "--checkpoint=best")
    shutil.rmtree(run)
    assert evaluate(fork, "--checkpoint=best") == best


def test_the_newest_checkpoint_goes_on_in_place_unless_told_otherwise():
    run = train(*small())
    assert train(f"resume={run}", "n_epochs=3", "run_dir=copy", "trust=true") != run
    assert train(f"resume={checkpoints(run)[-1]}", "n_epochs=3", "trust=true") == run
    assert_same_run("copy", run)


@pytest.mark.parametrize("algo", ["trpo", "ppo"])
def test_an_environment_with_its_own_state_dict_resumes_exactly(algo):
    assert_resumes_exactly(*small(env="SavesItselfWithGlobalNoise", algo=algo))


@pytest.mark.parametrize("env", ["GlobalNoise", "Curriculum"])
def test_global_noise_and_a_curriculum_resume_exactly(env):
    assert_resumes_exactly(*small(env=env))


def test_an_environment_that_cannot_resume_exactly_gets_a_warning():
    run, cause = train(*small()), "env.replay_on_resume is false"
    before = table(run)
    warning = resume(run, "n_epochs=3", "env.replay_on_resume=false").err
    assert "resume exactly" in warning
    assert cause in warning
    assert cause in Path(run, "run.log").read_text()
    assert table(run)[:-1] == before


def test_an_argument_that_is_nan_is_not_taken_for_a_change():
    run = train(*small("env.kwargs.length=nan", env="Counting"))
    assert "env.kwargs" not in resume(run, "n_epochs=3").out


@pytest.mark.long
def test_a_finished_command_may_be_repeated_with_numbers_that_came_as_text(monkeypatch):
    monkeypatch.setenv("LR", "1e-3")
    words = small("algo.lr=${oc.env:LR}", "algo.center_adv=no", algo="ppo")
    for command in ([*words, "run_dir=run"], ["-m", *words, "seed=0,1", "run_dir=sweep"]):
        train(*command)
        again = cli(*command)
        assert again.status == 0, again.err
        assert "has finished" in again.out
    assert "should be a number" in refused("resume=run", "trust=true", "algo.lr=abc")
