"""Task families: who chooses an episode's task, and that it survives a resume."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest

from rlrun.nets.policy import RandomActor
from rlrun.run import serialization
from rlrun.sampling.collector import Collector
from rlrun.types import BatchSize
from tests.envs.support import factory, group
from tests.sampling.support import assert_same_batch
from tests.support import ROOT, TINY, assert_resumes_exactly, column, refused, train
from tests.toys import families, toy

PAGE = (ROOT / "docs/tasks.md").read_text()


def levels(*values):
    return tuple({"level": np.array([value])} for value in values)


def collector(env=families.Shown, size=2, **options):
    envs = group(env, size)
    return Collector(envs, seed=0, **options), RandomActor(envs.spaces)


def test_each_episode_draws_a_task_of_its_own():
    sampler, actor = collector()
    seen = sampler.steps(actor, 30).observation[..., 0].reshape(10, 3, 2)
    assert (seen == seen[:, :1]).all()
    assert len(np.unique(seen)) == 20
    assert seen.max() < 1


def test_the_testing_factory_draws_test_tasks_and_the_first_does_not():
    made, rng = factory(families.Shown), np.random.default_rng(0)
    assert all(task["level"] > 1 for task in made.testing().draw_tasks(rng, 20))
    assert all(task["level"] < 1 for task in made.draw_tasks(rng, 20))
    assert made.testing().make().reset(seed=0)[0][0] > 1


@pytest.mark.parametrize("size", [{"steps": 14}, {"episodes": 4}])
def test_given_tasks_start_fresh_episodes_and_last_for_that_collect_only(size):
    sampler, actor = collector()
    for earlier in (3, 4):  # at the start of an episode, and within one
        sampler.steps(actor, earlier)
        batch = sampler.collect(actor, BatchSize(**size, tasks=levels(5, 7)))
        assert (batch.observation[..., 0] == [5, 7]).all()
        assert (batch.step[0] == 0).all()
        after = sampler.steps(actor, 3)
        assert (after.observation[..., 0] < 1).all()


def test_tasks_take_turns_over_all_of_a_runs_environments():
    sampler, actor = collector(families.InTurn, first=2, n_envs=5)
    assert sampler.steps(actor, 9).observation[::3, :, 0].tolist() == [[2, 3], [7, 8], [12, 13]]
    drawn = factory(families.InTurn).draw_tasks(np.random.default_rng(0), 4)
    assert np.diff([task["level"].item() for task in drawn]).tolist() == [1, 1, 1]


@pytest.mark.parametrize("env", [families.Shown, families.Saving, families.InTurn])
def test_a_task_is_restored_in_mid_episode(env):
    (sampler, actor), (other, _) = collector(env), collector(env)
    sampler.steps(actor, 4)
    serialization.save({"envs": sampler.snapshots()}, Path("state.pt"))
    assert other.restore(serialization.load(Path("state.pt"))["envs"]) == []
    assert_same_batch(other.steps(actor, 5), sampler.steps(actor, 5))


def test_a_wrapper_can_be_the_family_and_evaluation_takes_its_test_tasks():
    words = ["algo=trpo", "env=cartpole", "env.max_episode_length=5", "env.frame_stack=2", *TINY]
    words += ["env.wrappers=[tests.toys.families.Tipped]", "eval.every=1"]
    run = assert_resumes_exactly(*words, stop=1, end=2)
    assert 10 <= min(column(run, "return_mean")) <= max(column(run, "return_mean")) <= 50
    assert min(column(run, "eval/return_mean")) > 5000


def test_a_chosen_task_stays_until_it_is_let_go():
    env = factory(families.Shown).make()
    env.set_task(*levels(5))
    assert [env.reset(seed=seed)[0][0] for seed in (0, 1, None)] == [5, 5, 5]
    env.set_task(None)
    assert len({env.reset(seed=seed)[0][0] for seed in (0, 0, 1, None, None)} - {5}) == 4


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Opaque", "give its index"),
        ("Forgetful", "gave None"),
        ("UnseededTasks", "its argument rng"),
        ("Untested", "rng, test"),
    ],
)
def test_a_faulty_family_is_refused(name, advice):
    assert advice in refused("algo=trpo", *toy(name))


def test_the_pages_example_trains_on_weak_winds_and_is_tested_on_strong_ones():
    (code,), (command,) = (re.findall(rf"```{x}\n(.*?)```", PAGE, re.S) for x in ("python", "sh"))
    Path("my_family.py").write_text(code)
    brief = ["total_steps=160", "batch_size=160", "eval.every=1", "algo.lr=1e-9"]
    run = train(*shlex.split(command)[1:], *brief)
    assert 0 < column(run, "info/strength")[0] < 0.5
    assert column(run, "eval/return_mean")[0] < -0.45 * sum(range(11))  # the wind, unopposed
