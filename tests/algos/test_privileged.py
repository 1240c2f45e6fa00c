"""`env.critic_keys`: critics that see more than the policy does."""

import numpy as np
import onnxruntime
import pytest
import torch

import rlrun
from rlrun.types import BatchSize
from tests.support import assembled, assert_resumes_exactly, cli, column, evaluate, refused, train
from tests.toys import toy

PUCKS = [*toy("Pucks", pay=3.0), "env.observation_keys=[position]"]
KEYS = "env.critic_keys=[position,hidden]"
SMALL = ["batch_size=64", "sampler.n_envs=4"]
OFF = ["algo.warmup_steps=32", "algo.minibatch_size=8", "algo.updates_per_step=0.1"]
OFF += ["policy.hidden_sizes=[8]", "algo.critic_hidden_sizes=[8]"]


def learned_with(shift, *words):
    """After an epoch in which the hidden value, but not its pay, is shifted where it is above 0."""
    with assembled(*PUCKS, KEYS, *SMALL, *words, tried=True) as (algorithm, sampler, _):
        collect, hidden = sampler.collect, algorithm.policy.spaces.observation.critic.vectors[0][2]

        def changed(actor, size):
            batch = collect(actor, size)
            for rows in (batch.observation, batch.next_observation):
                rows[..., hidden] += shift * (rows[..., hidden] > 0)
            return batch

        sampler.collect = changed
        for _ in range(2):
            algorithm.epoch(sampler, 0.0)
        return algorithm


@pytest.mark.parametrize(
    "words",
    [["algo=ppo"], ["algo=vpg"], ["algo=reps"], ["algo=sac", *OFF], ["algo=td3", *OFF]],
    ids=lambda words: words[0],
)
def test_the_critic_reads_its_keys_and_the_policy_never_does(words):
    plain, shifted = learned_with(0, *words), learned_with(5, *words)
    pairs = zip(plain.policy.trainable(), shifted.policy.trainable(), strict=True)
    assert not all(torch.equal(*pair) for pair in pairs)
    inputs = shifted.policy.inputs
    assert inputs.vector_size == 1 and inputs.critic.vector_moments.mean[0] > 1

    rows = np.random.default_rng(0).normal(size=(2, 20, inputs.codec.size)).astype(np.float32)
    rows[1, :, inputs.codec.vector] = rows[0, :, inputs.codec.vector]
    state = np.zeros((20, 0), np.float32)
    for actor in (shifted.policy.actor(), rlrun.Policy._eager_actor(shifted.policy)):
        np.testing.assert_array_equal(*(actor.act(each, state, None)[0] for each in rows))


@pytest.mark.long
def test_a_privileged_baseline_explains_more_variance():
    words = [*PUCKS, "sampler.n_envs=64", "batch_size=1024", "n_epochs=8"]
    blind, seeing = (
        column(train(*words, *more), "explained_variance")[-1] for more in ([], [KEYS])
    )
    assert blind < 0.5 and seeing > 0.8


def test_a_picture_for_the_critic_alone_leaves_the_policy_as_it_was():
    words = [*toy("Watched"), "env.observation_keys=[position]", *SMALL]
    actions = []
    for more in ([], ["env.critic_keys=[camera,position]"]):
        with assembled(*words, *more) as (algorithm, sampler, _):
            actions.append(sampler.collect(algorithm.policy.actor(), BatchSize(16)).action)
            algorithm.epoch(sampler, 0.0)
    np.testing.assert_allclose(*actions, atol=1e-6)
    assert any(isinstance(x, torch.nn.Conv2d) for x in algorithm.baseline.network.modules())


@pytest.mark.long
@pytest.mark.parametrize("words", [["algo=trpo"], ["algo=sac", *OFF, "fused=true"]], ids=str)
def test_it_resumes_exactly_and_the_policy_needs_only_its_own_keys(words):
    run = assert_resumes_exactly(*PUCKS, KEYS, *SMALL, *words, stop=1, end=3)
    action = rlrun.load_policy(run, trust=True)({"position": np.array([0.5])})
    assert cli("export", run, "--trust", "--out", "policy.onnx").status == 0
    given = {"observation.position": np.array([[0.5]], np.float32)}
    (exported,) = onnxruntime.InferenceSession("policy.onnx").run(None, given)
    assert exported[0] == pytest.approx(action, abs=1e-5)


@pytest.mark.long
def test_a_student_learns_from_other_keys_than_its_teacher_saw():
    many = ["sampler.n_envs=64", *toy("Pucks")]
    teacher = train(*many, "env.observation_keys=[position,hidden]", "total_steps=50000")
    words = ["algo=bc", f"algo.expert={teacher}", "algo.expert_episodes=200", "n_epochs=10"]
    student = train(*many, *words, "env.observation_keys=[noisy]", "trust=true")
    assert evaluate(student, "--episodes=64")["return_mean"] > -2  # -10 when untrained


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*PUCKS, "env.critic_keys=[hiden]"], "env.critic_keys: the observation has no 'hiden'"),
        ([*PUCKS, KEYS, "baseline=shared"], "Use baseline=mlp"),
        (["env=pendulum", KEYS], "env.critic_keys needs a Dict observation"),
    ],
)
def test_keys_that_cannot_be_read_are_refused(words, message):
    assert message in refused(*words)
