"""RL2: what the policy sees in a trial, and what is reported of one."""

import re
from pathlib import Path

import numpy as np
import pytest

import rlrun
from rlrun.sampling.collector import Collector
from rlrun.types import BatchSize
from tests.sampling.support import assert_same_batch
from tests.support import (
    ROOT,
    TINY,
    assembled,
    assert_resumes_exactly,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
)
from tests.toys import toy

SMALL = [*TINY, "policy.memory_size=8", "policy.hidden_sizes=[8]"]
CHEETAH = ["env=half_cheetah_dir", "env.max_episode_length=5"]


def collect(*words, size):
    with assembled("algo=rl2_ppo", *SMALL, *words) as (algorithm, sampler, _):
        return sampler.collect(algorithm.policy.actor(), size)


def test_the_task_and_the_memory_last_for_a_trial():
    batch = collect(*toy("Shown"), size=BatchSize(steps=36))  # two trials of two episodes of three
    task, clock = batch.observation[..., 0], batch.observation[:, 0, 1]
    assert clock.tolist() == [0, 1, 2] * 4
    assert (task[:6] == task[0]).all() and (task[6:] == task[6]).all()
    assert len(np.unique(task)) == 6
    assert batch.done[:, 0].tolist() == ([False] * 5 + [True]) * 2
    assert batch.state.any(axis=(1, 2)).tolist() == ([False] + [True] * 5) * 2
    assert len(np.unique(batch.observation[::3, :, 2])) == 12  # each episode has its own start


def test_the_policy_sees_its_action_its_reward_and_the_done_flag():
    batch = collect(*toy("Shown"), size=BatchSize(steps=21))
    action, reward, done = np.moveaxis(batch.observation[..., 3:], -1, 0)
    assert np.array_equal(action[1:6], batch.action[:5, :, 0])
    assert reward[1:6] == pytest.approx(batch.reward[:5])
    assert done[:, 0].tolist() == [0, 0, 0, 1, 0, 0, 0]
    assert not batch.observation[[0, 6], :, 3:].any()


def test_discrete_actions_are_seen_one_hot():
    batch = collect("env=bandit", size=BatchSize(episodes=3))
    assert batch.done[:, 0].tolist() == [False] * 9 + [True]
    seen = batch.observation[1:, :, 1:]
    assert np.array_equal(seen[..., :5], np.eye(5)[batch.action[:-1, :, 0].astype(int)])
    assert np.array_equal(seen[..., 5], batch.reward[:-1])
    assert (seen[..., 6] == 1).all()


def test_trials_are_the_same_on_the_batched_path_and_idle_environments_rest():
    size = BatchSize(episodes=4)
    fast, plain = (collect(*CHEETAH, f"env.batched={on}", size=size) for on in (True, False))
    assert fast.valid.sum(axis=0).tolist() == [20, 10, 10]
    assert np.array_equal(fast.observation[fast.valid], plain.observation[plain.valid])
    assert fast.info.keys() == plain.info.keys()
    for key, values in fast.info.items():
        np.testing.assert_allclose(values[fast.valid], plain.info[key][fast.valid], atol=1e-9)


@pytest.mark.parametrize(
    "env", [toy("Shown"), toy("Saving"), CHEETAH], ids=["replay", "own", "fast"]
)
def test_a_trial_is_restored_from_any_of_its_steps(env):
    with assembled("algo=rl2_ppo", *SMALL, *env) as (algorithm, _, factory):
        actor = algorithm.policy.actor()
        one, other = (
            Collector(factory.make_vector(2, algorithm.policy.spaces), seed=0) for _ in "12"
        )
        for _ in range(10):
            one.steps(actor, 1)
            assert other.restore(one.snapshots()) == []
            assert_same_batch(other.steps(actor, 6), one.steps(actor, 6))


def test_rl2_trpo_resumes_exactly_with_discrete_actions():
    assert_resumes_exactly("algo=rl2_trpo", "env=bandit", *SMALL, stop=1, end=2)


def test_returns_are_per_episode_and_evaluation_reports_the_last():
    words = [*toy("Practising"), "env.trial_episodes=3", "batch_size=27", "eval.every=1"]
    run = train("algo=rl2_ppo", *SMALL, *words)
    trial = {"pre_adaptation_return_mean": 3, "trial_return_mean": 18, "length_mean": 3}
    for name, figure in (trial | {"return_mean": 6, "success_rate": 1 / 3}).items():
        assert column(run, name) == pytest.approx([figure] * 2)
    evaluated = evaluate(run, "--episodes=4")
    for name, figure in (trial | {"return_mean": 9, "success_rate": 0, "return_std": 0}).items():
        assert column(run, f"eval/{name}") == [evaluated[name]] * 2 == [figure] * 2
    assert not [name for name in table(run)[0] if name.startswith("info/trial")]
    rows = table(run, "episodes.csv")
    assert [int(row["trial_episode"]) for row in rows[:9]] == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert "4 trials" in cli("eval", run, "--episodes=4", "--trust").out


def test_a_loaded_policy_acts_as_it_does_in_a_collector(capsys):
    words = ["algo=rl2_ppo", "env=bandit", *SMALL, "policy.output_gain=10", "n_epochs=1"]
    policy = rlrun.load_policy(train(*words, "run_dir=runs/bandit"))
    with assembled(*words) as (_, _, factory):
        collector = Collector(factory.make_vector(3, policy.network.spaces), seed=0)
        (batch,) = collector.episodes(policy.network.actor(), [1, 1, 1], stochastic=False)
    assert len(np.unique(batch.action)) > 1
    for actions, rewards in zip(batch.action[..., 0].T, batch.reward.T, strict=True):
        policy.reset()
        for action, reward in zip(actions, rewards, strict=True):
            assert policy.act(np.zeros(1)) == action
            policy.feed_back(reward, True)
    policy.act(np.zeros(1))
    with pytest.raises(RuntimeError, match="feed_back"):
        policy.act(np.zeros(1))

    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/rl2.md").read_text(), re.S)
    exec(example, {})
    assert capsys.readouterr().out.count(" paid ") == 10


@pytest.mark.long
def test_an_exported_policy_takes_the_feedback():
    import onnxruntime

    run = train("algo=rl2_ppo", *toy("Shown"), *SMALL, "policy.output_gain=1")
    result = cli("export", run, "--out", "policy.onnx", "--trust")
    assert result.status == 0, result.err
    assert "Tasked" not in result.out
    session = onnxruntime.InferenceSession(Path("policy.onnx"))
    policy, rng = rlrun.load_policy(run, trust=True), np.random.default_rng(0)
    state, feedback = np.zeros((1, 9), np.float32), np.zeros((1, 2), np.float32)
    for step in range(8):
        observation = rng.random((1, 3), np.float32)
        feed = {"observation": observation, "feedback": feedback, "state": state}
        action, state = session.run(None, feed)
        assert action[0] == pytest.approx(policy.act(observation[0]), abs=1e-5)
        feedback[0] = rng.random(), step % 3 == 2
        policy.feed_back(*feedback[0])


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("algo=rl2_ppo env=pendulum", "env=bandit"),
        ("algo=rl2_trpo env=point env.kwargs.goal=[1,1]", "env.kwargs.goal=null"),
        ("algo=rl2_ppo env=bandit policy=mlp", "policy=gru"),
        ("algo=sac env=half_cheetah_dir env.trial_episodes=2", "algo=rl2_ppo"),
        ("algo=rl2_ppo env=bandit env.trial_episodes=0", "env.trial_episodes=0"),
    ],
)
def test_what_cannot_adapt_is_refused(words, remedy):
    assert remedy in refused(*words.split())
