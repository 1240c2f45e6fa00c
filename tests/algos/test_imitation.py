"""BC and GAIL follow their expert, and nothing else."""

import math

import numpy as np
import pytest
import torch

import rlrun
from tests.support import (
    TINY,
    assembled,
    assert_resumes_exactly,
    assert_same_run,
    column,
    evaluate,
    refused,
    train,
    weights,
)
from tests.toys import expert, toy

SMALL = [*TINY, "policy.hidden_sizes=[8]", "algo.expert_episodes=20"]
QUICK = ["baseline.hidden_sizes=[8]", "baseline.update_epochs=1", "algo.discriminator_updates=5"]
BC, GAIL = ["algo=bc", *SMALL], ["algo=gail", *SMALL, *QUICK]
EAGER = ["algo.max_kl_step=0.1", "algo.discriminator_lr=0.01", "n_epochs=12", "algo.discount=0.9"]


@pytest.mark.long
@pytest.mark.parametrize("words", [BC, GAIL, [*GAIL, "algo=gail_ppo"]], ids=["bc", "gail", "ppo"])
def test_the_weights_do_not_depend_on_the_reward(words):
    words = [*words, expert("homewards"), "env.normalize_reward=true"]
    one, other = (train(*words, *toy("Line", pay=pay)) for pay in (1, -30))
    assert column(one, "return_mean") != column(other, "return_mean")
    assert weights(one) == weights(other)


def test_gail_sees_the_reward_when_asked_to():
    words = [*GAIL, expert("homewards"), "algo.env_reward_weight=0.5", "n_epochs=1"]
    assert weights(train(*words, *toy("Line"))) != weights(train(*words, *toy("Line", pay=-1)))


@pytest.mark.parametrize(("loss", "scale"), [("log_prob", 1), ("mse", 3)])
def test_bc_finds_a_linear_expert(loss, scale):
    words = [f"algo.loss={loss}", f"env.action_scale={scale}", "policy.hidden_sizes=[]"]
    words += ["algo.lr=0.05", "algo.update_epochs=40"]
    policy = rlrun.load_policy(train(*BC, *toy("Line"), expert("homewards"), *words), trust=True)
    for position in (-0.8, 0.5):
        assert policy.act([position]) == pytest.approx(-position / 2, abs=0.05)


def test_bc_logs_the_mean_negative_log_likelihood():
    still = ["policy.output_gain=0", "algo.lr=1e-12", "algo.n_minibatches=1", "n_epochs=1"]
    run = train(*BC, *toy("Line"), expert("half"), *still, "policy=gru", "policy.sequence_length=3")
    assert column(run, "loss") == pytest.approx([0.5**2 / 2 + math.log(2 * math.pi) / 2])


def test_a_clone_remembers_for_longer_than_its_sequences():
    memory = ["policy=gru", "policy.memory_size=8", "policy.sequence_length=4", "algo.lr=0.03"]
    run = train(
        *BC, *toy("Recall"), expert("answer"), *memory, "n_epochs=4", "algo.update_epochs=8"
    )
    assert evaluate(run)["return_mean"] == 6


def test_a_clone_starts_ppo():
    clone = train("experiment=bc_point", "n_epochs=5", "batch_size=8")
    words = ["algo=ppo", "env=point", "policy.hidden_sizes=[8,8]", "policy.init_std=0.1"]
    run = train(*words, *TINY, "n_epochs=1", "algo.update_epochs=1", f"init_from={clone}")
    assert column(run, "success_rate") == [1]


@pytest.mark.parametrize(("name", "sign"), [("left", -1), ("right", 1)])
def test_gail_follows_either_of_two_opposite_experts(name, sign):
    run = train(*GAIL, *EAGER, *toy("Line"), expert(name))
    assert sign * evaluate(run)["return_mean"] > 12  # the expert's is 15


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "length", "against"), [("leave", 1, "positive"), ("stay", 10, "negative")]
)
def test_the_sign_of_the_reward_does_not_choose_how_long_episodes_last(name, length, against):
    run = train(*GAIL, *EAGER, *toy("Exit"), expert(name), f"algo.reward_sign={against}")
    assert column(run, "length_mean")[-1] == pytest.approx(length, rel=0.2)


@pytest.mark.parametrize(
    ("sign", "pay"), [("positive", lambda d: -np.log(1 - d)), ("negative", np.log)]
)
def test_the_learned_reward_is_that_of_the_papers(sign, pay):
    words = [*GAIL, *toy("Exit"), expert("leave"), f"algo.reward_sign={sign}", "algo.discount=0.9"]
    with assembled(*words) as (gail, sampler, _):
        gail.discriminator.output.weight.data.zero_()
        gail.discriminator.output.bias.data.fill_(math.log(0.2 / 0.8))
        batch = sampler.collect(gail.policy.actor(), gail.batch_size)
        pairs = gail.discriminator.pairs(batch.observation[batch.valid], batch.action[batch.valid])
        reward = gail.learned_reward(batch, pairs)
    absorbed = pay(1 / (1 + batch.terminated.mean()))  # the expert leaves at every step
    ever_after = sum(0.9**t * absorbed for t in range(1, 500))
    assert reward == pytest.approx(pay(0.2) + batch.terminated * ever_after, rel=1e-4)


def test_the_discriminator_sees_actions_as_the_environment_does():
    words = [*GAIL, *toy("Line"), expert("right"), "env.action_scale=4"]
    with assembled(*words, "policy.previous_action=true") as (gail, *_):
        rows = np.float32([[0.3, 9], [0.3, 4], [0.3, -2]])
        pairs = gail.discriminator.pairs(rows, rows[:, 1:])
    assert pairs.action.ravel().tolist() == [1, 1, -0.5]
    assert pairs.observation.equal(torch.tensor([[0.3, 0]] * 3))


@pytest.mark.long
@pytest.mark.parametrize("words", [BC, GAIL], ids=["bc", "gail"])
def test_with_memory_and_in_workers_it_resumes_exactly(words):
    words = [*words, *toy("Recall"), expert("answer"), "policy=lstm", "policy.previous_action=true"]
    run = assert_resumes_exactly(*words, "sampler=process", "sampler.n_workers=1")
    assert_same_run(run, train(*words, "n_epochs=4"))


def test_the_gail_recipe_runs_after_the_command_in_its_file():
    kept = ["checkpoint.every=1", "checkpoint.keep=5", "run_dir=runs/pendulum-expert"]
    train("algo=trpo", "env=pendulum", "env.max_episode_length=9", *TINY, "n_epochs=5", *kept)
    assert column(train("experiment=gail_pendulum", "n_epochs=1", "batch_size=64"), "steps") == [64]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("algo=bc algo.loss=mse", "algo.loss=log_prob"),
        ("algo=bc baseline=mlp", "baseline=zero"),
        ("algo=bc policy=random", "policy=mlp"),
        ("algo=gail algo.discount=1", "algo.absorbing=false"),
        ("algo=gail sampler=importance", "sampler=local"),
    ],
)
def test_an_impossible_pairing_is_refused(words, remedy):
    assert remedy in refused(*words.split(), *toy("Exit"), expert("leave"))
