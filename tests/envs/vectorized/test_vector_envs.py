"""Gymnasium's vector environments, held to separate ones that play the same episodes."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlrun
from rlrun.envs.vector import SerialEnvs
from rlrun.sampling.collector import Collector
from rlrun.types import Batch, BatchSize
from tests.support import (
    assembled,
    assert_resumes_exactly,
    checkpoints,
    cli,
    column,
    evaluate,
    refused,
    table,
    train,
)
from tests.toys import toy, vectors

SMALL = ["n_epochs=2", "batch_size=64", "sampler.n_envs=4"]
SAC = ["algo=sac", "algo.warmup_steps=40", "algo.minibatch_size=8", "policy.hidden_sizes=[8]"]
SAC += ["algo.critic_hidden_sizes=[8]", "algo.updates_per_step=0.1"]
KNOWN = [
    *(toy("Counts", mode=mode) for mode in ("next", "same", "disabled")),
    toy("Counts", mode="same", tensors=True),
    *(toy("synced", mode=mode) for mode in ("next", "same", "disabled")),
]


def steps_of(batch, copy):
    return batch[batch.valid[:, copy], copy : copy + 1]


@pytest.mark.parametrize("policy", ["mlp", "gru"])
@pytest.mark.parametrize("env", KNOWN, ids=lambda words: " ".join(words).rpartition(":")[2])
def test_each_mode_gives_the_transitions_and_advantages_of_separate_environments(env, policy):
    words = [*env, *SMALL, f"policy={policy}", "algo.center_adv=false"]
    with assembled(*words, tried=True) as (algorithm, sampler, _):
        actor, spaces = algorithm.policy.actor(), algorithm.policy.spaces
        batch = Batch.join([sampler.collect(actor, BatchSize(4 * n)) for n in (7, 1, 12)], 0)

        def advantages(of):
            _, value, target = algorithm.estimate(of, of.valid * 1.0, 0.0)
            return target - value

        found = advantages(batch)
        assert batch.valid.all() == ("env.kwargs.mode=next" not in env)
        for copy in range(4):
            own = steps_of(batch, copy)
            alone = Collector(SerialEnvs([vectors.Count(copy)], spaces), seed=0)
            expected = alone.steps(actor, len(own.valid))
            names = ["observation", "next_observation", "reward", "terminated", "truncated"]
            for name in (*names, "step", "score"):
                np.testing.assert_array_equal(getattr(own, name), getattr(expected, name))
            np.testing.assert_allclose(own.state, expected.state, atol=1e-6)
            for key in ("bonus", "parts/time"):
                np.testing.assert_array_equal(own.info[key], expected.info[key])
            assert np.isnan(own.info.get("from_reset", np.nan)).all()
            wanted = advantages(expected)[:, 0]
            np.testing.assert_allclose(found[batch.valid[:, copy], copy], wanted, atol=1e-5)


def test_a_time_limit_with_no_final_observation_bootstraps_from_the_one_before():
    words = [
        *toy("Counts", mode="blind"),
        *SMALL,
        "algo.gae_lambda=0",
        "env.normalize_reward=false",
    ]
    with assembled(*words, tried=True) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(80))
        _, value, target = algorithm.estimate(batch, batch.valid * 1.0, 0.0)
    cut, over = batch.truncated, batch.terminated
    assert cut.sum() > 8 and np.abs(value[cut]).min() > 1e-3
    np.testing.assert_allclose(target[cut], batch.reward[cut] + 0.99 * value[cut], atol=1e-6)
    np.testing.assert_allclose(target[over], batch.reward[over])


@pytest.mark.parametrize("mode", vectors.MODES)
def test_replay_holds_only_true_transitions(mode):
    words = [*toy("Counts", mode=mode), *SMALL, *SAC]
    with assembled(*words, tried=True) as (algorithm, sampler, _):
        algorithm.epoch(sampler, 0.0)
        drawn = algorithm.replay.sample(2000, algorithm.rng, n_step=1, discount=1, scale=np.array)
    (copy, episode, t), after = drawn.observation.numpy().T, drawn.next_observation.numpy()
    read = (drawn.discount > 0).numpy() | (mode != "blind")  # nothing follows a termination
    np.testing.assert_array_equal(after[read], np.column_stack([copy, episode, t + 1])[read])
    np.testing.assert_allclose(drawn.reward, t + 1 + copy / 10, rtol=1e-6)
    last = t + 1 == vectors.length_of(copy, episode)
    np.testing.assert_array_equal(drawn.discount == 0, last & (episode % 2 == 0))
    assert (last & (episode % 2 == 1)).any() == (mode != "blind")


@pytest.mark.parametrize("n_envs", [1, 4])
def test_fillers_reach_no_count_or_statistic(n_envs):
    words = [*toy("Counts"), f"sampler.n_envs={n_envs}", "batch_size=40", "n_epochs=1"]
    run = train(*words)
    with assembled(*words, tried=True) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(40))
    assert column(run, "steps") == [batch.valid.sum()] and batch.valid.all() == (n_envs == 1)
    assert column(run, "info/parts/time") == [pytest.approx((batch.step + 1)[batch.valid].mean())]
    moments = rlrun.load_policy(run, trust=True).network.inputs.vector_moments
    np.testing.assert_allclose(moments.mean, batch.observation[batch.valid].mean(axis=0), rtol=1e-6)
    for row in table(run, "episodes.csv"):
        length = int(row["length"])
        assert 0 <= float(row["return"]) - length * (length + 1) / 2 < 0.31 * length


@pytest.mark.parametrize(
    "words",
    [
        toy("Pucks", mode="next"),
        [*toy("Pucks", mode="blind", tensors=True), *SAC],
        [*toy("Pucks", mode="disabled"), "policy=gru", "env.frame_stack=2", "eval.every=1"],
        pytest.param(toy("synced", mode="same"), marks=pytest.mark.long),
        pytest.param([*toy("Doors"), "algo=trpo", "fused=true"], marks=pytest.mark.long),
        pytest.param(
            [*toy("Pucks"), "batch_size=null", "batch_episodes=6"], marks=pytest.mark.long
        ),
        pytest.param(
            [
                *toy("Pucks"),
                "sampler.n_envs=16384",
                "batch_size=65536",
                "algo.minibatch_size=65536",
            ],
            marks=pytest.mark.long,
        ),
    ],
    ids=lambda words: " ".join(words).rpartition(":")[2],
)
def test_it_resumes_exactly(words):
    assert_resumes_exactly(*SMALL, *words, stop=1, end=3)


def test_state_that_cannot_be_saved_is_named_at_the_start_and_the_rest_goes_on():
    first = cli(*toy("Secretive"), *SMALL, "run_dir=r")
    assert re.search(
        r"cannot all be saved \(Secretive.gusts\).*will not be exact", first.err + first.out
    )
    again = cli("resume=r", "n_epochs=3", "trust=true")
    assert again.status == 0 and "Starting fresh episodes" in again.err + again.out
    resets = column("r", "info/resets")
    assert resets[2] > resets[1] + 4


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan", r"observation is NaN or infinite at step 30 of copy 2 "),
        ("reward", r"reward is NaN or infinite at step 30 of copy 2 "),
        (
            "count",
            r"At step 30 .* observation has shape \(2, 3\), for 4 copies, so copy 2 has none",
        ),
        ("rewards", r"At step 30 .* reward has shape \(2,\), for 4 copies, so copy 2 has none"),
        ("ragged", r"At step 30 .* observation of copy 2 has shape \(1,\), and must have \(3,\)"),
        ("shape", r"At step 30 .* of copy 0, like the others', has shape \(2,\)"),
        ("flag", r"At step 30 .* terminated of copy 2 is nan"),
    ],
)
def test_a_fault_names_the_copy_and_the_step(fault, message):
    result = cli(*toy("Glitchy", fault=f"'{fault}'"), *SMALL)
    assert result.status == 1 and re.search(message, result.err), result.err


def test_an_iterator_is_named_even_if_the_trial_never_reached_it():
    assert "Scheduled.pushes cannot be saved" in cli(*toy("Scheduled"), *SMALL).err


def test_an_undeclared_mode_is_gymnasiums_default_unless_it_shows_otherwise():
    declared, assumed = (train(*toy(env, mode="next"), *SMALL) for env in ("Counts", "Undeclared"))
    assert table(declared) == table(assumed)
    for mode in ("same", "blind"):
        assert "autoreset_mode" in refused(*toy("Undeclared", mode=mode), *SMALL)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("sampler=process", "Use sampler=local"),
        ("env.kwargs.num_envs=3", "use sampler.n_envs=3"),
        ("env.frame_skip=2", "repeat it in its step"),
        ("env.max_episode_length=2", "max_episode_steps argument"),
        ("env.wrappers=[gymnasium.wrappers.ClipAction]", r"env.wrappers[0]"),
        ("algo=maml_trpo", "needs a task family"),
    ],
)
def test_what_it_cannot_do_is_refused(word, message):
    assert message in refused(*toy("Counts"), word)


def test_rlrun_sets_a_time_limit_where_it_does_the_resets():
    run = train(*toy("Pucks", mode="disabled"), *SMALL, "env.max_episode_length=3")
    assert column(run, "length_mean") == [3, 3]


def test_an_id_with_only_a_vector_entry_point(monkeypatch):
    entry = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"
    spec = gym.envs.registration.EnvSpec("Poles-v0", vector_entry_point=entry, max_episode_steps=5)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    run = assert_resumes_exactly("env=gym", "env.id=Poles-v0", *SMALL, stop=1, end=2)
    assert column(run, "length_mean") == [5, 5]


def test_stacked_frames_are_those_of_gymnasiums_wrapper():
    with assembled(*toy("Counts", mode="same"), *SMALL, "env.frame_stack=3") as (algo, sampler, _):
        batch = sampler.collect(algo.policy.actor(), BatchSize(48))
        single = gym.wrappers.FrameStackObservation(vectors.Count(1), 3)
        alone = Collector(SerialEnvs([single], algo.policy.spaces), seed=0)
        expected = alone.steps(algo.policy.actor(), 12)
    np.testing.assert_array_equal(batch.observation[:, 1:2], expected.observation)
    np.testing.assert_array_equal(batch.next_observation[:, 1:2], expected.next_observation)


def test_masks_hold_in_training_and_in_an_evaluation_of_fewer_copies():
    run = train(*toy("Doors"), *SMALL)
    assert evaluate(run, "--episodes=2", "--stochastic")["length_mean"] == 2.5
    assert evaluate(run, "--episodes=30", "--stochastic")["length_mean"] == 2.5  # some finish early


def test_evaluation_shares_its_episodes_equally_among_the_copies():
    run = train(*toy("Pucks", mode="next"), *SMALL)
    assert evaluate(run, "--episodes=8")["length_mean"] == 9.5
    assert evaluate(run, "--episodes=3")["length_mean"] == 9


def test_normalising_wrappers_change_neither_the_logged_returns_nor_what_the_policy_takes():
    names = (f"gymnasium.wrappers.vector.Normalize{what}" for what in ("Observation", "Reward"))
    run = train(*toy("Counts"), *SMALL, f"env.wrappers=[{','.join(names)}]")
    assert column(run, "return_mean") == column(train(*toy("Counts"), *SMALL), "return_mean")
    assert rlrun.load_policy(run, trust=True).network.inputs.vector_moments.mean[0] > 1


@pytest.mark.long
def test_it_learns_and_is_then_filmed_exported_and_used_from_python():
    run = train(*toy("Pucks", tensors=True), "sampler.n_envs=128", "total_steps=60000")
    assert evaluate(run, "--episodes=50")["return_mean"] > -1.5  # -10 when untrained
    assert cli("eval", run, "--trust", "--video", "pucks.gif").status == 0
    assert cli("export", run, "--trust", "--out", "pucks.onnx").status == 0
    assert Path("pucks.gif").stat().st_size and Path("pucks.onnx").stat().st_size
    policy = rlrun.load_policy(checkpoints(run)[-1], trust=True)
    env = policy.make_env()
    observation, _ = env.reset(seed=0)
    for _ in range(8):
        observation, *_ = env.step(policy(observation))
    assert abs(observation["position"][0]) < 0.2
