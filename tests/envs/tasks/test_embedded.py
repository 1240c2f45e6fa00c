"""`env=embedded` acts through a frozen policy, of which the run keeps a copy."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import rlrun
from tests.support import (
    TINY,
    assembled,
    assert_same_run,
    checkpoints,
    cli,
    column,
    evaluate,
    refused,
    train,
)

EMBEDDED = ["experiment=ppo_embedded_point", *TINY, "algo.update_epochs=1"]


def frozen(*words):
    """Where the recipe looks for it."""
    small = ["policy.hidden_sizes=[8]", "policy.output_gain=1", "run_dir=runs/multi-point"]
    return train("experiment=trpo_multi_point", *TINY, *small, *words)


@pytest.mark.parametrize(
    "words", [[], ["policy=gru", "policy.previous_action=true", "env.action_scale=3"]]
)
def test_a_latent_is_the_end_of_the_frozen_policys_observation(words):
    policy = rlrun.load_policy(frozen(*words))
    plain = gym.make("rlrun/Point-v0", goal=(1.4, 1.4))
    with assembled(*EMBEDDED) as (*_, factory):
        env = factory.make()
    assert env.action_space == gym.spaces.Box(-5, 5, (2,))
    for seed in (0, 1):
        observation, _ = plain.reset(seed=seed)
        env.reset(seed=seed)
        policy.reset()
        for latent in np.random.default_rng(seed).normal(size=(5, 2)):
            observation, *_ = plain.step(policy.act([*observation, *latent]))
            np.testing.assert_array_equal(env.step(latent)[0], observation)


@pytest.mark.long
def test_a_run_outlives_its_frozen_policy_and_can_be_moved():
    source = frozen()
    whole = train(*EMBEDDED, "n_epochs=3")
    run = train(*EMBEDDED, "checkpoint.every=1")
    assert column(run, "steps") == [96, 192]
    shutil.rmtree(source)
    fork = train(f"resume={checkpoints(run)[0]}", "n_epochs=3")
    result = cli(f"resume={run.rename('moved')}", "n_epochs=3")
    assert (result.status, result.err) == (0, "")
    assert_same_run("moved", whole)
    assert evaluate("moved", "--episodes=1") == evaluate(fork, "--episodes=1")
    assert "frozen" not in "".join(cli("report", "moved")[1:])
    next(Path("moved/copies").rglob("networks.pt")).write_bytes(b"")
    assert "fails its checksum" in refused("eval", "moved")


@pytest.mark.long
@pytest.mark.parametrize("policy", ["mlp", "lstm"])
def test_workers_give_the_same_run(policy):
    frozen(f"policy={policy}")
    assert_same_run(train(*EMBEDDED, "sampler=process", "sampler.n_workers=1"), train(*EMBEDDED))


@pytest.mark.long
def test_only_the_frozen_policys_own_code_needs_trust():
    source = frozen("env.wrappers=[gymnasium.wrappers.FlattenObservation]")
    assert "--trust" not in cli(*EMBEDDED, "n_epochs=1").out
    shutil.rmtree(source)
    frozen("policy._target_=rlrun.nets.policy.NetworkPolicy")
    assert "trust=true" in refused(*EMBEDDED)
    assert "eval run --trust" in cli(*EMBEDDED, "trust=true", "run_dir=run").out
    assert "--trust" in refused("eval", "run")
    assert "trust=true" in refused("resume=run", "n_epochs=3")
    assert cli("resume=run", "n_epochs=3", "trust=true").status == 0


def test_what_cannot_be_embedded_is_refused():
    assert "no run at runs/multi-point" in refused(*EMBEDDED)
    assert "needs env.policy=DIR" in refused(*EMBEDDED, "env.policy=null")
    frozen()
    assert "env.frame_stack=1" in refused(*EMBEDDED, "env.frame_stack=2")
    other = ["env=embedded", "env.policy=runs/multi-point"]
    assert "other shapes" in refused(*other, "env.id=Pendulum-v1")
    assert "none for a latent" in refused(*other, "env.id=Acrobot-v1")
    frozen("env.frame_stack=2", "run_dir=é, =x")
    assert "Train it with env.frame_stack=1" in refused(*EMBEDDED, "env.policy=é, =x")
