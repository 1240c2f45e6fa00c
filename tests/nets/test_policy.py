"""Every policy, held to one contract."""

import pickle
import re
from itertools import product

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import rlrun
from rlrun.algos.on_policy import Layout, Samples
from rlrun.nets.actors import NumpyActor
from rlrun.nets.policy import TorchActor
from tests.nets.helpers import collect, distribution, unsettle
from tests.support import (
    ROOT,
    TINY,
    assembled,
    assert_resumes_exactly,
    choices,
    cli,
    column,
    evaluate,
    refused,
    train,
)
from tests.toys import toy

PINNED = [name for name in choices("policy") if name.startswith(("gaussian_", "categorical_"))]
NETWORKS = ["mlp", "gru", "lstm", "lnlstm", "cnn", "impala", "cnn_lstm", "cnn_lnlstm"]
RECURRENT = ["gru", "lstm", "lnlstm"]
ALGORITHMS = ["trpo", "ppo", "vpg"]


def suited(policy, actions="masked"):
    pixels = "cnn" in policy or policy == "impala"
    return [*toy("varied", pixels=pixels, actions=actions), f"policy={policy}"]


def matrix():
    """Each network under one algorithm by default, and under the others among the long tests."""
    for (i, policy), (j, algo) in product(enumerate(NETWORKS), enumerate(ALGORITHMS)):
        yield pytest.param(policy, algo, marks=() if i % 3 == j else pytest.mark.slow)


@pytest.mark.long
@pytest.mark.parametrize(("policy", "algo"), list(matrix()))
def test_trains_under_a_mask_and_resumes_exactly(policy, algo):
    words = [*suited(policy), f"algo={algo}", *TINY, "batch_size=30", "policy.sequence_length=4"]
    run = assert_resumes_exactly(*words, "policy.previous_action=true", stop=1, end=2)
    assert column(run, "policy_changed") == [1, 1]
    assert 1 <= evaluate(run, "--episodes=3")["length_mean"] <= 9


def test_the_random_policy_is_uniform_over_what_is_allowed():
    with assembled(*suited("random"), "algo=nop") as (algorithm, sampler, _):
        chosen = collect(algorithm.policy, sampler, 1000).action.astype(int)
    assert np.bincount(chosen.ravel()) / 1000 == pytest.approx([0.2] * 5, abs=0.05)
    with assembled(*suited("random", "box"), "algo=nop") as (algorithm, sampler, _):
        rows = collect(algorithm.policy, sampler, 1000).action.reshape(-1, 2)
    quantiles = np.quantile(algorithm.policy.spaces.action.decode(rows), np.linspace(0, 1, 6))
    assert quantiles == pytest.approx([-2, -1, 0, 1, 2, 3], abs=0.2)


@pytest.mark.long
@pytest.mark.parametrize("name", PINNED)
def test_a_pinned_name_is_the_same_network_for_one_kind_of_action(name):
    head, plain = name.split("_", 1)
    fitting = {"gaussian": "box", "categorical": "masked"}[head]
    with assembled(*suited(name, fitting)) as one, assembled(*suited(plain, fitting)) as other:
        assert_close(one[0].policy.state_dict(), other[0].policy.state_dict(), rtol=0, atol=0)
    assert f"A {head} policy cannot act in Tuple" in refused(*suited(name, "mixed"))


@pytest.mark.parametrize(
    ("words", "fix"),
    [(["policy=cnn"], "needs an image"), (["policy=random"], "algo=nop")],
)
def test_a_policy_that_does_not_suit_is_refused(words, fix):
    assert fix in refused("env=cartpole", *words)


@pytest.mark.parametrize("tuned", [["experiment=trpo_swimmer"], ["algo=trpo", "env=swimmer"]])
def test_settings_tuned_for_an_mlp_do_not_break_another_policy(tuned):
    with assembled(*tuned, "policy=gru", "baseline=shared") as (algorithm, sampler, _):
        assert collect(algorithm.policy, sampler, 8).next_state.any()


@pytest.mark.parametrize(
    ("policy", "side", "features"), [("cnn", 84, 64 * 7 * 7), ("impala", 64, 32 * 8 * 8)]
)
def test_the_convolutions_have_their_papers_sizes(policy, side, features):
    with assembled(*toy("Quadrant", side=side), f"policy={policy}", "baseline=zero") as run:
        encoder = run[0].policy.encoder
    assert encoder.mlp[0].in_features == features
    kernels = [layer for layer in encoder.modules() if isinstance(layer, torch.nn.Conv2d)]
    assert len(kernels) == {"cnn": 3, "impala": 15}[policy]


@pytest.mark.parametrize("policy", [*RECURRENT, "cnn_lstm"])
def test_the_ratio_is_one_before_an_update_on_episodes_of_mixed_length(policy):
    """Learning sees sequences cut anywhere, and must find the very distributions that acted."""
    with assembled(*suited(policy, "mixed"), "policy.previous_action=true") as (algo, sampler, _):
        policy = unsettle(algo.policy)
        collect(policy, sampler, 24)  # so that the batch begins in the middle of episodes
        batch = collect(policy, sampler, 8 * 13)
    assert batch.state[0].any()
    assert len(set(batch.step[batch.done])) > 3
    acted = []
    for t in range(13):
        arrays = batch.observation[t, None], batch.state[t], np.zeros((1, 8), bool)
        at_step = policy(*map(torch.from_numpy, arrays))[0]
        acted.append(at_step.log_prob(torch.from_numpy(batch.action[t, None]))[0])
    policy.sequence_length = 5
    layout = Layout(batch, policy)
    samples = Samples.of(batch, layout, policy)
    assert layout.join(samples.old_log_prob) == pytest.approx(
        torch.stack(acted).detach().numpy(), abs=1e-3
    )
    some = samples.select(torch.tensor([20, 3, 11]))
    assert_close(some.ratio(some.under(policy)), torch.ones(5, 3), atol=1e-3, rtol=0)


@pytest.mark.parametrize("policy", RECURRENT)
def test_memory_lasts_an_episode_and_no_longer(policy):
    with assembled(*suited(policy, "box")) as (algorithm, sampler, _):
        policy = unsettle(algorithm.policy)
        batch = collect(policy, sampler, 8 * 12)
    before = distribution(policy, batch).mean
    batch.observation[0] += 1
    changed = (distribution(policy, batch).mean != before).any(-1)
    assert changed.tolist() == (batch.step == np.arange(12)[:, None]).tolist()


def test_the_previous_action_is_one_hot_and_zero_after_a_reset():
    with assembled(*suited("gru"), "policy.previous_action=true") as (algorithm, sampler, _):
        batch = collect(algorithm.policy, sampler)
    one_hot = np.eye(5)[batch.action[..., 0].astype(int)]
    assert (batch.next_observation[..., -5:] == one_hot).all()
    assert (batch.observation[1:, :, -5:] == one_hot[:-1] * ~batch.done[:-1, :, None]).all()
    assert algorithm.policy.inputs.vector_size == 3 + 5


def test_a_loaded_policy_remembers_as_it_did_in_training():
    words = [*suited("lstm", "box"), "policy.previous_action=true", "env.action_scale=null"]
    loaded = rlrun.load_policy(train(*words, *TINY, "n_epochs=1"), trust=True)
    observations = np.random.default_rng(0).uniform(-1, 1, (4, 3)).astype(np.float32)
    actions = np.array([loaded.act(observation) for observation in observations])
    previous = np.concatenate([np.zeros((1, 2), np.float32), actions[:-1]])
    rows = torch.from_numpy(np.concatenate([observations, previous], 1))[:, None]
    expected = loaded.network(rows, torch.zeros(1, 128), torch.zeros(4, 1, dtype=torch.bool))[0]
    assert_close(torch.from_numpy(actions), expected.mean[:, 0])
    loaded.reset()
    assert (loaded.act(observations[0]) == actions[0]).all()


@pytest.mark.parametrize(
    "words",
    [
        ["env=cartpole"],
        ["env=cartpole", "policy.activation=relu", "env.normalize_obs=false"],
        ["env=pendulum", "policy.hidden_sizes=[]", "policy.previous_action=true"],
        ["env=pendulum", "policy.init_std=0.4", "policy.min_std=0.4", "policy.max_std=0.41"],
        ["env=pendulum", "policy.std_source=shared", "policy.squash=true", "policy.max_std=1.1"],
        ["env=pendulum", "policy.std_parameterization=softplus", "policy.init_std=0.4"],
        ["env=pendulum", "policy=gru"],
        ["env=cartpole", "policy=lstm", "policy.hidden_sizes=[]"],
    ],
)
def test_the_numpy_actor_equals_the_torch_actor(words):
    with assembled(*words) as (algorithm, sampler, _):
        policy = unsettle(algorithm.policy)
        rows = collect(policy, sampler, 200).observation.reshape(200, -1)
    policy.inputs.update(torch.from_numpy(rows))
    rows[:5] *= 100  # beyond the clip
    fast, plain = pickle.loads(pickle.dumps(policy.actor())), TorchActor(policy)
    assert isinstance(fast, NumpyActor)

    def act(actor, stochastic):
        noise = actor.draw_noise(np.random.default_rng(0), 200) if stochastic else None
        state = np.random.default_rng(1).standard_normal((200, policy.state_size), np.float32)
        return np.hstack(actor.act(rows, state, noise))

    for stochastic in (True, False):
        np.testing.assert_allclose(act(fast, stochastic), act(plain, stochastic), atol=2e-5)


@pytest.mark.parametrize(
    "word",
    ["activation=elu", "std_source=network", "memory=lnlstm"],
)
def test_the_numpy_actor_is_not_used_where_it_would_differ(word):
    with assembled("env=pendulum", f"policy.{word}") as (algorithm, _, _):
        assert isinstance(algorithm.policy.actor(), TorchActor)


@pytest.mark.parametrize("name", ["fused", "act", "_act", "parts", "step"])
def test_an_own_policy_may_give_a_layer_a_common_name(name):
    policy, layer = rlrun.Policy(spaces=None, inputs=None), torch.nn.Linear(1, 1)
    setattr(policy, name, layer)
    assert getattr(policy, name) is layer


def test_the_commands_in_the_manual_work():
    page = (ROOT / "docs" / "policies.md").read_text()
    commands = re.findall(r"(?:^|`)rlrun (algo=[^`\n]*)", page, re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        smaller = re.sub(r"total_steps=\d+", "total_steps=32", command).split()
        assert cli("batch_size=32", *smaller).status == 0, command
