"""What holds for every algorithm."""

import json
import math
from pathlib import Path

import pytest
import torch

from tests.support import (
    TINY,
    assert_resumes_exactly,
    assert_same_run,
    checkpoints,
    cli,
    evaluate,
    one_agents_algorithms,
    refused,
    thinned,
    train,
    weights,
)
from tests.toys import needs, toy

REPLAY = [
    *("algo.warmup_steps=40", "algo.minibatch_size=16", "algo.updates_per_step=0.15"),
    *("algo.buffer_size=150", "algo.n_step=2"),
    *("env.normalize_obs=true", "env.normalize_reward=true", "algo.lr_schedule=cosine"),
]
OFF_POLICY = [*REPLAY, "algo.critic_hidden_sizes=[8]"]
NORMALISED = ["env.normalize_reward=true", "algo.lr_schedule=linear"]
MAML = ["batch_size=16"]  # for each task and round, so that an epoch is as long as the others'
SMALL_MEMORY = ["policy.memory_size=8", "policy.sequence_length=8"]
DISCRIMINATOR = ["algo.discriminator_updates=2", "algo.discriminator_minibatch_size=16"]
SETTINGS = {
    "sac": OFF_POLICY,
    "td3": OFF_POLICY,
    "ddpg": [*OFF_POLICY, "algo.replay=prioritized"],
    "tqc": [*OFF_POLICY, "algo.n_quantiles=4"],
    "crossq": OFF_POLICY,
    "td7": [*REPLAY, "policy.width=8", "algo.target_interval=5"],
    **{name: [*REPLAY, "algo.target_interval=5"] for name in ("dqn", "qr_dqn", "rainbow")},
    "erwr": ["algo.lbfgs_iterations=3"],
    "reps": ["algo.lbfgs_iterations=3"],
    "ppo": [
        *("algo.update_epochs=2", "algo.lr_schedule=linear", "algo.clip_range_schedule=cosine"),
        *("algo.entropy_coeff=0.01", "algo.entropy_coeff_schedule=linear"),
        *("algo.adaptive_lr_kl=0.01", "baseline.lr_schedule=linear"),
    ],
    "maml_trpo": [*MAML, "algo.cg_iterations=3"],
    "maml_ppo": [*MAML, *NORMALISED, "algo.update_epochs=2", "algo.n_minibatches=2"],
    "maml_vpg": MAML,
    "rl2_ppo": [*SMALL_MEMORY, "algo.update_epochs=1", "algo.n_minibatches=2"],
    "rl2_trpo": [*SMALL_MEMORY, "algo.cg_iterations=3"],
    "gail": DISCRIMINATOR,
    "gail_ppo": [*DISCRIMINATOR, "algo.update_epochs=2"],
}
CASES = {
    name: [f"algo={name}", *needs(name), *SETTINGS.get(name, [])]
    for name in one_agents_algorithms()
}
CASES |= {
    "soft trpo": ["algo=trpo", "algo.kl_constraint=soft", "algo.lbfgs_iterations=3"],
    "importance": ["algo=trpo", "sampler=importance", "sampler.look_back=2"],
}
LONG = {"maml_trpo", "maml_vpg", "rl2_trpo", "gail_ppo"}  # CI runs these, but not by default
LONG |= {"npo", "tnpg", "ppo_penalty", "a2c", "td3", "ddpg", "qr_dqn", "tqc"}
LONG |= {"td7", "rainbow", "crossq", "erwr", "reps", "rl2_ppo", "soft trpo"}
every_algorithm = pytest.mark.parametrize(
    "words",
    [
        pytest.param([*TINY, *words], id=name, marks=[pytest.mark.long] * (name in LONG))
        for name, words in CASES.items()
    ],
)


@every_algorithm
def test_it_is_seeded_resumes_exactly_and_evaluates(words):
    words = [*words, "env=pendulum", "env.max_episode_length=25"]
    run = assert_resumes_exactly(*words)
    assert_same_run(train(*words, "n_epochs=4"), run)
    other = train(*words, "n_epochs=4", "seed=1")
    result = evaluate(run, "--episodes=3")
    assert evaluate(other, "--episodes=3") != result == evaluate(run, "--episodes=3")
    assert (weights(other) == weights(run)) == ("algo=nop" in words)
    assert result["length_mean"] == 25


@pytest.mark.long
@pytest.mark.parametrize("words", thinned([*TINY, *words] for words in CASES.values()), ids=CASES)
def test_a_nan_stops_it_cleanly(words):
    result = cli(*words, *toy("Constant", nan_at=37), "checkpoint.every=1", "run_dir=run")
    assert result.status == 1
    returning = 4 * ("algo=go_explore" in words)  # steps that the run does not count
    assert f"reward is NaN or infinite at step {37 - returning} " in result.err
    assert "Traceback" not in result.err
    assert json.loads(Path("run/run.json").read_text())["status"] == "failed"
    (saved,) = checkpoints("run")
    networks = torch.load(saved / "networks.pt", weights_only=True)
    assert all(tensor.isfinite().all() for net in networks.values() for tensor in net.values())
    assert math.isfinite(evaluate("run", "--episodes=1")["return_mean"])


@pytest.mark.parametrize(
    "name",
    ["vpg", "npo", "ppo", "ppo_penalty", "a2c", "sac", "td3", "maml_ppo", "rl2_ppo", "bc"],
)
def test_a_huge_learning_rate_stops_it_cleanly(name):
    words = [word for word in CASES[name] if "adaptive" not in word]
    result = cli(*TINY, *words, "env=pendulum", "algo.lr=1e6", "run_dir=run")
    assert result.status == 1
    assert "diverged" in result.err
    assert "Traceback" not in result.err
    assert not checkpoints("run")


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("algo=sac env=cartpole", "algo=ppo"),
        ("algo=td3 env=cartpole", "algo=ppo"),
        ("algo=sac env=pendulum policy=lstm algo.replay=prioritized", "policy=mlp"),
        ("algo=sac env=pendulum policy=random", "policy=mlp"),
        ("algo=sac env=pendulum policy.squash=false", "policy.squash=true"),
        ("algo=td3 env=pendulum env.action_scale=null", "env.action_scale=1"),
        ("algo=sac env=pendulum algo.cycle_steps=1000", "batch_size at least as large"),
        ("algo=sac env=pendulum baseline=mlp", "baseline=zero"),
        ("algo=sac env=pendulum algo.buffer_size=1e13", "needs 220,000.0 GB"),
        (
            "algo=sac env=pendulum algo.learn_temperature=false algo.target_entropy=-2",
            "algo.learn_temperature=true",
        ),
        ("algo=sac env=pendulum sampler=importance", "sampler=local"),
        ("algo=reps env=pendulum sampler=importance", "sampler=local"),
        ("algo=reps env=pendulum baseline=mlp", "baseline=zero"),
        ("algo=reps env=pendulum algo.discount=1", "less than 1"),
        ("algo=trpo env=cartpole algo.kl_constraint=firm", "'hard' or 'soft'"),
        ("algo=trpo env=cartpole policy=random", "algo=nop"),
        ("algo=npo env=cartpole algo.pg_loss=clip", "'surrogate_clip'"),
        ("algo=erwr env=cartpole algo.positive_adv=false", "algo=vpg"),
        ("algo=ppo env=cartpole algo.entropy_method=none algo.entropy_coeff=0.1", "regularized"),
        ("algo=vpg env=cartpole algo.entropy_estimator=sampled", "algo.entropy_method=max"),
        ("algo=ppo env=cartpole algo.optimizer=adan", "Did you mean adam"),
        ("algo=ppo env=cartpole algo.optimizer_kwargs.momentum=0.9", "algo.optimizer_kwargs"),
        ("algo=ppo env=cartpole algo.minibatch_size=8 algo.n_minibatches=2", "only one"),
    ],
)
def test_an_impossible_pairing_is_refused_with_what_would_work(words, remedy):
    assert remedy in refused(*words.split(), "n_epochs=1")


def test_unbounded_actions_suit_ppo_but_not_sac_or_td3():
    unbounded = toy("Constant", bound="inf")
    train("algo=ppo", *unbounded, *TINY)
    for name in ("sac", "td3"):
        assert "finite bounds" in refused(f"algo={name}", *unbounded)
