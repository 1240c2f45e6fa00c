import itertools
import re
import shlex
from collections import Counter
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlrun
from rlrun.types import BatchSize
from tests.support import (
    ROOT,
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
)

PAGE = (ROOT / "docs/multi-task.md").read_text()
OWN = """
import gymnasium as gym
import numpy as np

class Pays(gym.Env):
    action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=0.0, length=3, kind="vector"):
        self.pay, self.length = pay, length
        self.observation_space = {
            "vector": gym.spaces.Box(-1 - pay, 1 + pay, (2,)),
            "longer": gym.spaces.Box(-1, 1, (3,)),
            "choice": gym.spaces.Discrete(4),
            "image": gym.spaces.Box(0, 255, (8, 8, 3), np.uint8),
            "dict": gym.spaces.Dict(x=gym.spaces.Box(-1, 1, (2,)), words=gym.spaces.Text(5)),
        }[kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        info = {"success": self.pay > 1, "task/its own": True}
        return self.observation_space.sample(), self.pay, self.t == self.length, False, info
"""
SMALL = ["algo=vpg", "policy.hidden_sizes=[4]", "env=multi", "n_epochs=1", "batch_size=24"]


@pytest.fixture(autouse=True)
def own_file():
    Path("own.py").write_text(OWN)


def paying(count, more=""):
    """Task i pays i at each of its three steps."""
    items = (f"{{id:own.py:Pays,name:t{i},kwargs:{{pay:{i}{more}}}}}" for i in range(count))
    return f"env.tasks=[{','.join(items)}]"


def collected(size, *words):
    with assembled(*SMALL, *words) as (algorithm, sampler, _):
        return sampler.collect(algorithm.policy.actor(), size)


def test_one_environment_takes_the_tasks_in_order_and_sees_which():
    batch = collected(BatchSize(steps=21), paying(3), "sampler.n_envs=1")
    tasks = np.repeat([0, 1, 2, 0, 1, 2, 0], 3)
    assert np.array_equal(batch.reward[:, 0], tasks)
    assert np.array_equal(batch.observation[:, 0, 2:], np.eye(3)[tasks])
    assert np.array_equal(batch.next_observation[:, 0, 2:], np.eye(3)[tasks])
    assert collected(BatchSize(steps=8), paying(3), "env.one_hot=false").observation.shape[2] == 2


@pytest.mark.parametrize("n_envs", [3, 4, 8])
def test_round_robin_gives_each_task_an_equal_share(n_envs):
    batch = collected(BatchSize(episodes=24), paying(6), f"sampler.n_envs={n_envs}")
    assert Counter(batch.info["task"][batch.done & batch.valid]) == dict.fromkeys(range(6), 4)


def test_uniform_draws_tasks_in_training_and_still_evaluates_each_equally():
    run = train(*SMALL, paying(3), "env.order=uniform", "batch_size=900", "sampler.n_envs=1")
    tasks = [row["task"] for row in table(run, "episodes.csv")]
    assert all(70 < count < 130 for count in Counter(tasks).values())
    assert len(set(itertools.pairwise(tasks))) == 9
    assert evaluate(run, "--episodes=6")["return_mean"] == 3


def test_each_task_has_its_figures_everywhere():
    run = train(*SMALL, paying(3), "eval.every=1", "eval.episodes=3")
    expected = {f"task/t{i}/return_mean": 3 * i for i in range(3)}
    expected |= {f"task/t{i}/success_rate": i > 1 for i in range(3)}
    (row,) = table(run)
    assert {key: float(row[key]) for key in row if key.startswith("task/")} == expected
    assert {key: float(row[f"eval/{key}"]) for key in expected} == expected
    assert not [key for key in row if key.startswith("info/task")]
    assert set(EventAccumulator(str(run)).Reload().Tags()["scalars"]) >= expected.keys()
    assert evaluate(run).items() >= expected.items()
    assert re.search(r"t2 +return +6 +success 100%", cli("eval", run, "--trust").out)


def test_the_display_does_not_grow_with_the_tasks():
    result = cli(*SMALL, paying(50), "sampler.n_envs=1", "batch_size=150")
    assert result.status == 0, result.err
    assert "t49" not in result.out + result.err


@pytest.mark.parametrize("order", ["round_robin", "uniform"])
def test_it_resumes_exactly(order):
    words = [paying(3, ",length:5"), f"env.order={order}", "sampler.n_envs=2"]
    assert_resumes_exactly(*SMALL, *words)


@pytest.mark.long
def test_workers_take_the_same_turns():
    words = [*SMALL, paying(4), "n_epochs=3", "sampler.n_envs=3"]
    spread = train(*words, "sampler=process", "sampler.n_workers=2")
    assert table(spread, "episodes.csv") == table(train(*words), "episodes.csv")
    assert_same_run(spread, train(*words, "sampler=process", "sampler.n_workers=2"))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("vector", ["env.frame_stack=2"]),
        ("choice", []),
        ("image", []),
        ("dict", ["env.observation_keys=[x]"]),
    ],
)
def test_the_one_hot_comes_last_in_any_observation(kind, words):
    with assembled(*SMALL, paying(2, f",kind:{kind}"), *words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(steps=8))
        floats = algorithm.policy.spaces.observation.floats(batch.observation)
    assert np.array_equal(floats[0, :, -2:], np.eye(2)[[0, 1] * 4])


def test_shared_keys_reach_each_member_and_its_own_win():
    tasks = "env.tasks=[own.py:Pays,{id:own.py:Pays,kwargs:{pay:2},max_episode_length:1}]"
    run = train(*SMALL, tasks, "env.kwargs.pay=5", "env.max_episode_length=2")
    assert column(run, "task/Pays-0/return_mean") == [10]
    assert column(run, "task/Pays-1/return_mean") == [2]


def test_mujoco_members_are_not_batched_as_the_first():
    tasks = "env.tasks=[HalfCheetah-v5,Walker2d-v5]"
    batch = collected(BatchSize(steps=2), tasks, "sampler.n_envs=2", "env.one_hot=false")
    assert batch.info["task"].tolist() == [[0, 1]]


def test_a_member_that_is_a_family_draws_its_own_tasks():
    tasks = "env.tasks=[rlrun/Point-v0,{id:rlrun/Point-v0,kwargs:{goal:null}}]"
    distance = collected(BatchSize(steps=8), tasks).observation[0, :, 2]
    assert len(set(distance[::2])) == 1
    assert len(set(distance[1::2])) == 4


def test_a_loaded_policy_can_be_given_a_task():
    policy = rlrun.load_policy(train(*SMALL, paying(3)), trust=True)
    env = policy.make_env()
    assert env.observation_space == gym.spaces.Box(
        np.float32([-3, -3, 0, 0, 0]), np.float32([3, 3, 1, 1, 1])
    )
    env.set_task(2)
    assert env.step(policy(env.reset()[0]))[1] == 2


@pytest.mark.parametrize("tasks", ["[own.py:Pays]", "[{id:own.py:Pays}]"])
def test_code_in_the_list_needs_trust(tasks):
    run = train(*SMALL, f"env.tasks={tasks}")
    assert "own.py:Pays" in refused("eval", run)
    assert "own.py:Pays" in refused(f"resume={run}")


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ("[]", "env.tasks is empty"),
        ("CartPole-v1", "a list"),
        ("[3]", "env.tasks.0 must be an id"),
        ("[{id:CartPole-v1,kwarg:{}}]", "no key env.tasks.0.kwarg. Did you mean kwargs?"),
        ("[{id:CartPole-v1,max_episode_length:0}]", "env.tasks.0.max_episode_length is not"),
        ("[{id:CartPole-v1,name:a},{id:CartPole-v1,name:a}]", "two named a"),
        ("[CartPole-v1,CartPol-v1]", "Did you mean CartPole-v1?"),
        (
            "[{id:Pendulum-v1,kwargs:{gee:1}}]",
            "env.tasks.0 (Pendulum): Pendulum-v1 takes no kwargs",
        ),
        ("[CartPole-v1,Acrobot-v1]", "CartPole and Acrobot differ in their actions"),
        ("[own.py:Pays,{id:own.py:Pays,kwargs:{kind:longer}}]", "differ in their observations"),
    ],
)
def test_bad_lists_are_refused_by_name(tasks, message):
    assert message in refused(*SMALL, f"env.tasks={tasks}")


@pytest.mark.parametrize(
    "command", [line for line in re.findall("^rlrun (.*)", PAGE, re.M) if "env=multi" in line]
)
def test_the_commands_of_the_guide(command):
    run = train(*shlex.split(command), "total_steps=16", "batch_size=16", "sampler.n_envs=2")
    assert column(run, "steps") == [16]


def test_a_member_that_is_a_family_draws_its_task_when_only_the_member_is_chosen():
    words = ["env=multi", "env.tasks=[rlrun/Point-v0]", "env.kwargs.goal=null"]
    with assembled(*words) as (*_, factory), factory.make() as env:
        env.set_task(0)
        assert len({env.reset(seed=seed)[0][2] for seed in range(5)}) == 5
