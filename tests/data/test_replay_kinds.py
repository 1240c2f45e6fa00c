"""Priorities, hindsight, sequences, stacked frames, and large buffers in checkpoints."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rlrun.data import replay as replay_module
from rlrun.data.priorities import PrioritizedReplay, SumTree
from rlrun.data.replay import ReplayBuffer
from rlrun.nets.policy import RandomActor
from rlrun.types import BatchSize
from tests.data.test_replay import SPACES, stream
from tests.support import assembled, assert_resumes_exactly, checkpoints, cli, refused
from tests.toys import toy
from tests.toys.goals import Trail

PLAIN = {"n_step": 1, "discount": 1, "scale": np.array}


@pytest.mark.parametrize("size", [5, 100, 70_000])
def test_a_tree_draws_in_proportion(size):
    tree, rng = SumTree(size), np.random.default_rng(0)
    leaves, values = rng.choice(size, 5, replace=False), np.array([1.0, 2, 0, 4, 13])
    tree.set(leaves, 7.0)
    tree.set(leaves, values)
    counts = np.bincount(tree.draw(100_000, rng), minlength=size)[leaves]
    assert counts.sum() == 100_000 and counts == pytest.approx(5000 * values, rel=0.05)


def test_steps_are_drawn_and_weighted_by_their_errors():
    rng = np.random.default_rng(0)
    replay = PrioritizedReplay(SPACES, 1000, 1, exponent=0.5, floor=4.0, beta=0.4)
    replay.add((whole := stream(rng, 11, 2))[:10])
    replay.learn_from(replay.sample(1000, rng, **PLAIN).observation.numpy()[:, 0])
    replay.add(whole[10:])
    replay.set_progress(0.5)
    drawn = replay.sample(200_000, rng, **PLAIN)
    priority = np.sqrt([4, 4, 4, *range(4, 21), 20, 20])  # the last two are new
    step = drawn.observation.long().numpy()[:, 0] - 1
    assert np.bincount(step) / 200_000 == pytest.approx(priority / priority.sum(), rel=0.06)
    np.testing.assert_allclose(drawn.weight, (2 / priority[step]) ** 0.7, rtol=1e-5)


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), capacity=st.integers(8, 60))
def test_an_overwritten_step_loses_its_priority(seed, capacity):
    rng = np.random.default_rng(seed)
    replay = PrioritizedReplay(SPACES, capacity, 1, exponent=1, floor=0.1, beta=None)
    replay.add(whole := stream(rng, 50, 2))
    drawn = replay.sample(200, rng, **PLAIN)
    index = drawn.observation.long().numpy()[:, 0] - 1
    np.testing.assert_array_equal(
        drawn.next_observation, whole.next_observation.reshape(-1, 1)[index]
    )


@settings(max_examples=25)
@given(
    seed=st.integers(0, 1000),
    capacity=st.integers(30, 200),
    length=st.integers(1, 8),
    n_step=st.integers(1, 3),
)
def test_a_sequence_follows_one_episode(seed, capacity, length, n_step):
    rng, replay = np.random.default_rng(seed), ReplayBuffer(SPACES, capacity)
    replay.add(whole := stream(rng, 40, 2))
    drawn = replay.sequences(50, length, rng, n_step=n_step, discount=0.5, scale=np.array)
    assert drawn.weight.mean() == pytest.approx(1)
    for i in np.flatnonzero(drawn.weight):
        t, run = divmod(i, 50)
        first, env = divmod(int(drawn.observation[0, run]) - 1, 2)
        start = end = first + t
        while end + 1 < min(40, start + n_step) and whole.step[end + 1, env]:
            end += 1
        assert whole.step[first + 1 : start + 1, env].all()
        assert drawn.observation[t, run] == -drawn.action[i] == whole.observation[start, env].item()
        rewards = whole.reward[start : end + 1, env]
        assert drawn.reward[i] == sum(r * 0.5**k for k, r in enumerate(rewards))
        assert drawn.discount[i] == (0 if whole.terminated[end, env] else 0.5 ** len(rewards))
        assert divmod(int(drawn.ends[i]), 50) == (t + len(rewards), run)
        reached = drawn.next_observation[t + len(rewards), run]
        assert reached == whole.next_observation[end, env].item()


def test_the_last_steps_before_a_time_limit_are_learned():
    words = "algo=dqn", "env=mountain_car", "policy=gru", "env.max_episode_length=2"
    with assembled(*words, "algo.n_step=3", "algo.discount=0.5") as (dqn, sampler, _):
        dqn.replay.add(sampler.collect(dqn.policy.actor(), BatchSize(20)))
        drawn = dqn.draw_minibatch()
    assert set(drawn.discount[drawn.weight > 0].tolist()) == {0.25, 0.5}


@pytest.mark.parametrize("capacity", [40, 1000])
@pytest.mark.parametrize("env", [["algo=dqn", *toy("Falling")], ["algo=sac", *toy("Watched")]])
def test_stacked_frames_are_stored_once_and_come_back_whole(env, capacity):
    with assembled(*env, "env.frame_stack=4", "sampler.n_envs=2") as (algorithm, sampler, _):
        spaces, rng = algorithm.policy.spaces, np.random.default_rng(0)
        batches = [sampler.collect(RandomActor(spaces), BatchSize(14)) for _ in range(8)]
    del batches[-3]  # as with a spare worker
    replay = ReplayBuffer(spaces, capacity, 4)
    for batch in batches:
        replay.add(batch)
        saved, replay = replay.state_dict(), ReplayBuffer(spaces, capacity, 4)
        replay.load_state_dict(saved)
    assert saved["observation"].shape[-1] < 0.3 * spaces.observation.size
    rows = [np.concatenate([x.observation, x.next_observation], -1) for x in batches]
    real = {row.tobytes() for row in np.concatenate(rows).reshape(-1, rows[0].shape[-1])}
    drawn = replay.sample(3000, rng, **PLAIN)
    found = {row.tobytes() for row in np.hstack([drawn.observation, drawn.next_observation])}
    assert found <= real and (found == real) == (capacity == 1000)


@pytest.mark.parametrize("n_step", [1, 3])
def test_hindsight_takes_a_later_goal_of_the_episode_and_judges_it_anew(n_step):
    words = [
        "algo=td3",
        *toy("Trail"),
        "algo.replay=her",
        "algo.buffer_size=50",
        "sampler.n_envs=2",
    ]
    with assembled(*words, "env.observation_keys=[observation,desired_goal]") as (td3, sampler, _):
        for _ in range(5):
            td3.replay.add(sampler.collect(RandomActor(td3.policy.spaces), BatchSize(16)))
        drawn = td3.replay.sample(50_000, td3.rng, n_step=n_step, discount=0.5, scale=np.array)
    (goal, x), after = drawn.observation.numpy().T[:2], drawn.next_observation.numpy()
    relabelled, (episode, t) = goal != -1, np.divmod(x, 100)
    assert relabelled.mean() == pytest.approx(0.8, abs=0.02) and (after[:, 0] == goal).all()
    last = np.where(episode == 6, 4, 6)  # the newest is still running
    assert (goal > x)[relabelled].all() and (goal <= 100 * episode + last)[relabelled].all()
    first = relabelled & (t == 0) & (episode == 5)
    assert np.bincount((goal - x)[first].astype(int))[1:] == pytest.approx(first.sum() / 6, rel=0.2)
    length = np.minimum(n_step, last - t)
    reaches = relabelled & (goal - x <= length)
    unpaid = np.where(reaches, goal - x - 1, length)
    np.testing.assert_allclose(drawn.reward, -2 * (1 - 0.5**unpaid))
    falls = (t + length == 6) & (episode % 2 == 1)
    np.testing.assert_allclose(drawn.discount, np.where(reaches | falls, 0, 0.5**length))


def test_hindsight_judges_only_goals_that_were_achieved(monkeypatch):
    judged, compute_reward = [], Trail.compute_reward

    def noting(self, achieved, desired, info):
        judged.extend(achieved.ravel())
        return compute_reward(self, achieved, desired, info)

    monkeypatch.setattr(Trail, "compute_reward", noting)
    with assembled("algo=td3", *toy(Trail), "algo.replay=her") as (td3, sampler, _):
        td3.replay.add(sampler.collect(RandomActor(td3.policy.spaces), BatchSize(16)))
        td3.replay.sample(500, td3.rng, n_step=3, discount=0.5, scale=np.array)
    assert {x % 100 for x in judged} == {1, 2, 3, 4, 5, 6}


def test_relabelled_goals_stay_apart_when_the_real_goal_is_fixed():
    words = "algo=td3", *toy("Trail"), "algo.replay=her", "batch_size=60"
    with assembled(*words) as (td3, sampler, _):
        td3.epoch(sampler, 0.0)
        seen = td3.policy.inputs(td3.draw_minibatch().observation).vector
    assert seen.abs().max() < 4


def test_without_compute_terminated_success_ends_an_episode_if_it_always_has():
    with assembled("algo=dqn", *toy("Bits", n=3), "algo.replay=her") as (dqn, sampler, _):
        dqn.replay.add(sampler.collect(RandomActor(dqn.policy.spaces), BatchSize(200)))
        drawn = dqn.replay.sample(500, dqn.rng, **PLAIN)
    assert (drawn.reward == 0).sum() > 100
    np.testing.assert_array_equal(drawn.discount == 0, drawn.reward == 0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["env=pendulum"], "algo.replay=her needs a Dict observation"),
        (toy("Watched"), "has no 'achieved_goal'"),
        ([*toy("Trail"), "env.observation_keys=[observation]"], "among env.observation_keys"),
        ([*toy("Trail"), "policy=gru"], "algo.replay=uniform"),
    ],
)
def test_hindsight_is_refused_where_it_cannot_work(words, message):
    assert message in refused("algo=sac", "algo.replay=her", *words)


@pytest.mark.long
@pytest.mark.parametrize("buffer_size", [150, 1000])
def test_a_checkpoint_shares_the_parts_of_a_buffer_that_have_not_changed(monkeypatch, buffer_size):
    monkeypatch.setattr(replay_module, "CHUNK_BYTES", 2000)
    words = ["algo=dqn", *toy("Falling"), "env.frame_stack=2", "algo.replay=prioritized"]
    words += ["batch_size=40", "algo.warmup_steps=40", "algo.minibatch_size=4", "sampler.n_envs=2"]
    words += [f"algo.buffer_size={buffer_size}", "policy.hidden_sizes=[8]"]
    run = assert_resumes_exactly(*words, stop=5, end=7)
    *_, before, last = checkpoints(run)
    files = sorted(last.glob("algorithm.replay.*"))
    shared = [x for x in files if (before / x.name).exists() and x.samefile(before / x.name)]
    assert 2 <= len(files) - len(shared) <= 5 and len(shared) >= 3

    shutil.rmtree(before)
    assert cli(f"resume={run}", "n_epochs=8", "trust=true", "run_dir=on").status == 0
    (newest := sorted(checkpoints("on")[-1].glob("algorithm.replay.*"))[0]).write_bytes(b"")
    assert (
        f"{Path(newest).name} is missing or fails"
        in cli("resume=on", "trust=true", "n_epochs=9").err
    )
