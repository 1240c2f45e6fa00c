"""Meta-World's real package, on MuJoCo 3.3.0."""

import pickle
from contextlib import closing

import numpy as np
import pytest

from tests.support import (
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    cli,
    column,
    evaluate,
    refused,
    start,
    table,
    train,
)

pytestmark = [pytest.mark.suite, pytest.mark.mujoco3]

BRIEF = ["env.max_episode_length=6", "sampler.n_envs=2"]
MT10 = ["experiment=mtppo_mt10", *BRIEF, "batch_size=16", "algo.update_epochs=1"]


def factory(*words):
    with assembled("env=metaworld", "sampler.n_envs=1", *words) as (*_, env):
        return env


def play(env, task, steps=5):
    """All the observations and rewards of an episode of fixed actions."""
    env.set_task(task)
    record = [env.reset(seed=0)[0]]
    for action in np.random.default_rng(0).uniform(-1, 1, (steps, 4)).astype(np.float32):
        record += env.step(action)[:2]
    return np.hstack(record)


def tasks_in(row, prefix="task/"):
    return {
        key.split("/")[-2] for key, cell in row.items() if key.startswith(prefix) and cell != ""
    }


def test_mt10_takes_each_task_in_turn_resumes_exactly_and_evaluates_with_no_trust():
    from metaworld.env_dict import MT10_V3

    run = assert_resumes_exactly(*MT10)
    names = [name.removesuffix("-v3") for name in MT10_V3]
    assert [row["task"] for row in table(run, "episodes.csv")] == names
    assert {f"task/{name}/success_rate" for name in names} < table(run)[-1].keys()
    lines = cli("eval", run, "--episodes=10").out.splitlines()
    assert [line.split()[0] for line in lines[-10:]] == sorted(names)


def test_workers_play_the_same_episodes_and_add_no_noise():
    words = ["env=metaworld", *BRIEF, "batch_size=16", "n_epochs=2"]
    process = start(*words, "sampler=process", "sampler.n_workers=2", "run_dir=run")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert "tuned/ppo/metaworld.yaml" in out + err
    assert "warning" not in (out + err).lower()
    local = train(*words)
    assert_same_run(train(*words, "sampler=process", "sampler.n_workers=1"), local)
    # Two workers round the policy's arithmetic otherwise.
    assert column("run", "return_mean") == pytest.approx(column(local, "return_mean"), rel=1e-6)


def test_ml1_resumes_exactly_and_evaluates_before_and_after_adapting():
    words = ["experiment=maml_trpo_ml1_push", *BRIEF, "batch_episodes=1"]
    result = evaluate(assert_resumes_exactly(*words, stop=1, end=2), "--episodes=2")
    assert result["pre_adaptation_return_mean"] != result["return_mean"]
    assert result["task/push/return_mean"] == result["return_mean"]


@pytest.mark.parametrize(
    ("recipe", "n_tested", "has_test_tasks"),
    [
        ("experiment=ppo_mt10", 10, False),
        ("experiment=mtppo_mt50", 50, False),
        ("experiment=maml_trpo_ml10", 5, True),
        ("experiment=maml_trpo_ml45", 5, True),
        ("experiment=rl2_ppo_ml10", 5, True),
    ],
)
def test_a_recipe_trains_and_evaluates(recipe, n_tested, has_test_tasks):
    words = ["n_epochs=1", "batch_episodes=1", "sampler.n_envs=1", "eval.every=1"]
    [row] = table(train(recipe, *BRIEF, *words, "eval.episodes=1"))
    [trained], tested = tasks_in(row), tasks_in(row, "eval/task/")
    assert len(tested) == n_tested  # an evaluation plays each of them
    assert (trained not in tested) == has_test_tasks


@pytest.mark.parametrize(
    ("benchmark", "counts", "size"),
    [
        ("MT1", (1, 1, 1), 39),
        ("MT10", (10, 10, 10), 49),
        ("MT50", (50, 50, 50), 89),
        ("ML1", (1, 1, 1), 39),
        ("ML10", (10, 5, 15), 39),
        ("ML45", (45, 5, 50), 39),
    ],
)
def test_a_benchmark_has_its_tasks_and_only_meta_learning_hides_goals(benchmark, counts, size):
    meta, rng = benchmark.startswith("ML"), np.random.default_rng(0)
    with closing(factory(f"env.id={benchmark}").make()) as env:
        (names, goals), (test_names, test_goals) = (
            map(set, zip(*(env.draw_task(rng, test) for _ in range(1000)), strict=True))
            for test in (False, True)
        )
        env.set_task((env.unwrapped.task_in_turn(0, rng, False)[0], 0))
        observation, _ = env.reset(seed=0)
    assert (len(names), len(test_names), len(names | test_names)) == counts
    assert (len(goals), len(test_goals), len(goals | test_goals)) == (50, 50, 100 if meta else 50)
    assert observation.shape == (size,)
    assert observation[36:39].any() != meta
    assert observation[39:].tolist() == [1, *[0] * 49][: size - 39]


def test_an_episode_is_the_packages_own():
    import metaworld

    with closing(factory("env.task=push").make()) as env:
        ours = play(env, ("push", 3))
    kind = metaworld.ALL_V3_ENVIRONMENTS["push-v3"]
    placement = np.append(ours[4:7], ours[36:39])  # of the puck, and of its goal
    data = {"env_cls": kind, "rand_vec": placement, "partially_observable": False}
    theirs = play(kind(), metaworld.Task("push-v3", pickle.dumps(data)))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9)


@pytest.mark.filterwarnings("ignore:Constant:UserWarning")
def test_the_packages_expert_succeeds_and_the_episode_goes_on_to_its_limit():
    from metaworld.policies import SawyerReachV3Policy

    with closing(factory("env.max_episode_length=510").make()) as env:
        (observation, _), successes, done = env.reset(seed=0), [], False
        while not done:
            action = SawyerReachV3Policy().get_action(observation)
            observation, _, terminated, done, info = env.step(action)
            successes.append(info["success"])
    assert (len(successes), successes[0], successes[-1], terminated) == (510, 0, 1, False)


@pytest.mark.parametrize("name", ["basketball"])
def test_an_episode_does_not_depend_on_what_its_simulator_played_before(name):
    with closing(factory(f"env.task={name}").make()) as env:
        first, other = play(env, (name, 1)), play(env, (name, 2))
        assert np.array_equal(play(env, (name, 1)), first)
    assert not np.array_equal(first, other)


def test_goal_seed_chooses_the_goals_and_seed_does_not():
    def goal(*words):
        with closing(factory(*words).make()) as env:
            return play(env, ("reach", 0), steps=0)[36:39].tolist()

    assert goal() == goal("seed=1") != goal("env.goal_seed=1")


def test_a_video():
    run = train("env=metaworld", *BRIEF, "batch_size=12", "n_epochs=1")
    process = start("eval", run, "--video=arm.gif")
    assert process.wait() == 0, process.stderr.read()
    assert column(run, "length_mean") == [6]


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("env.id=MT5", "'MT1', 'MT10', 'MT50', 'ML1', 'ML10' or 'ML45'"),
        ("env.task=psh", "Did you mean push?"),
        ("env.id=MT10 env.task=push", "env.task is for env.id=MT1 or ML1"),
        ("env.kwargs.camera=corner", "Did you mean env.kwargs.camera_"),
    ],
)
def test_bad_input(words, advice):
    assert advice in refused("env=metaworld", *words.split())
