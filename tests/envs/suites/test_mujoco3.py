"""Fetch, and rlrun itself, on MuJoCo 3.3.0."""

import mujoco
import pytest

from tests.support import assert_resumes_exactly, cli, column, evaluate, refused, start, train

pytestmark = [pytest.mark.suite, pytest.mark.mujoco3]


def test_this_is_the_old_mujoco():
    assert mujoco.__version__ == "3.3.0"


@pytest.mark.parametrize("task", ["FetchReach-v4", "FetchPush-v4"])
def test_fetch_trains_resumes_exactly_and_evaluates_with_no_trust(task):
    words = ["env=fetch", f"env.id={task}", "policy=lstm", "batch_size=64", "sampler.n_envs=2"]
    run = assert_resumes_exactly(*words, "algo.update_epochs=1")
    assert column(run, "success_rate")
    assert cli("eval", run, "--episodes=1").status == 0
    assert evaluate(run, "--episodes=2")["length_mean"] == 50


def test_the_fetch_recipe_has_its_own_horizon():
    run = train("experiment=trpo_fetch_push", "n_epochs=1", "batch_size=500", "sampler.n_envs=1")
    assert column(run, "length_mean") == [500]


def test_a_retired_fetch_id_gets_todays():
    assert "env=fetch env.id=FetchPush-v4" in refused("env=fetch", "env.id=FetchPush-v1")


@pytest.mark.parametrize("sampler", ["local", "process"])
def test_swimmer_steps_through_gymnasium_and_says_so_once(sampler):
    words = ["algo=trpo", "env=swimmer", "env.max_episode_length=20", "batch_size=160"]
    process = start(*words, "n_epochs=2", "eval.every=1", f"sampler={sampler}", "run_dir=run")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert (out + err).count("step through Gymnasium") == 1
    assert column("run", "length_mean") == [20, 20]


def test_swimmer_resumes_exactly():
    assert_resumes_exactly("algo=trpo", "env=swimmer", "batch_size=64", "sampler.n_envs=2")
