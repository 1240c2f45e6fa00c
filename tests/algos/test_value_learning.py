"""DQN and its parts, TQC, CrossQ and TD7, against answers that are worked out in other ways."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import rlrun
from rlrun.data.replay import ReplayBatch
from rlrun.maths.optimization import flatten
from rlrun.nets import renorm
from rlrun.nets.q_policy import ActionValues, NoisyLinear
from rlrun.nets.values import Histogram, quantile_loss
from rlrun.types import BatchSize
from tests.support import (
    ROOT,
    assembled,
    assert_resumes_exactly,
    cli,
    evaluate,
    refused,
    train,
    weights,
)
from tests.toys import toy

SMALL = ["~tuned", "algo.minibatch_size=32", "algo.warmup_steps=100", "batch_size=100"]
DISCRETE = ["env.wrappers=[{_target_:gymnasium.wrappers.DiscretizeAction,bins:3}]"]
NARROW = ["policy.hidden_sizes=[16]", "algo.critic_hidden_sizes=[16]"]


def test_the_quantile_loss_and_its_gradient_equal_a_loop():
    torch.manual_seed(0)
    quantiles, targets = torch.randn(4, requires_grad=True), 2 * torch.randn(3)
    terms = [
        abs((i + 0.5) / 4 - float(target < q)) * nn.functional.huber_loss(q, target)
        for i, q in enumerate(quantiles)
        for target in targets
    ]
    losses = quantile_loss(quantiles, targets), sum(terms) / 12
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, quantiles) for loss in losses))


def test_the_categorical_target_worked_by_hand():
    # The atoms -1, 0, 1 and 2 move to 0.75, 1.25, 1.75 and 2.25, which is held at 2.
    after, logits = (
        torch.tensor([[0.1, 0.2, 0.3, 0.4]]).log(),
        torch.zeros(1, 4, requires_grad=True),
    )
    loss, _ = Histogram(4, -1, 2).loss(logits, after, torch.tensor([1.25]), torch.tensor([0.5]))
    target = 0.25 - torch.autograd.grad(loss, logits)[0][0]
    assert target.tolist() == pytest.approx([0, 0.025, 0.3, 0.675], abs=1e-6)


@pytest.mark.parametrize(("double", "next_value"), [(False, 5.0), (True, 2.0)])
def test_the_target_of_dqn_worked_by_hand_with_a_mask(double, next_value):
    words = ["algo=dqn", *toy("Doors"), f"algo.double={double}", "policy.hidden_sizes=[]"]
    with assembled(*words) as (dqn, _, _), torch.no_grad():
        for network, values in (dqn.policy, [0, 3, 1, 9]), (dqn.target_policy, [0, 2, 5, 9]):
            network.network.head.output.weight.zero_()
            network.network.head.output.bias.copy_(torch.tensor(values))
    rows = torch.tensor([[1.0, 1, 1, 0, 0, 0, 0, 1]])  # the last door is closed
    minibatch = ReplayBatch(rows, torch.zeros(1, 1), torch.ones(1), rows, torch.tensor([0.5]))
    assert dqn.update(minibatch)["loss"] == pytest.approx(1 + 0.5 * next_value - 0.5)


@pytest.mark.parametrize(
    "words",
    [
        ["algo=dqn", "algo.dueling=true"],
        ["algo=rainbow", "algo.values=categorical", "algo.value_range=[0,4]"],
        pytest.param(["algo=qr_dqn", "policy=gru"], marks=pytest.mark.long),
    ],
    ids=" ".join,
)
def test_dqn_finds_the_value_of_a_constant_task(words):
    more = [
        "algo.discount=0.5",
        "algo.lr=0.03",
        "algo.target_interval=10",
        "algo.updates_per_step=1",
    ]
    words = [*words, *toy("Constant"), *DISCRETE, *SMALL, *more, "policy.hidden_sizes=[16]"]
    with assembled(*words) as (dqn, sampler, _):
        metrics = [dqn.epoch(sampler, epoch / 4) for epoch in range(4)][-1]
    assert metrics["q_mean"] == pytest.approx(2, abs=0.1)


def test_exploration_is_as_frequent_as_epsilon_and_keeps_to_the_mask():
    with assembled("algo=dqn", *toy("Doors"), "sampler.n_envs=100") as (dqn, sampler, _):
        dqn.schedule(0.05)
        batch = sampler.collect(dqn.exploration_actor(), BatchSize(100_000))
    rows, action = batch.observation[batch.valid], batch.action[batch.valid]
    greedy, _ = dqn.policy.actor().act(rows, np.zeros((len(rows), 0), np.float32), None)
    assert dqn.epsilon == pytest.approx(0.525)
    assert (action != greedy).mean() == pytest.approx(0.525 * 2 / 3, abs=0.02)


@pytest.mark.parametrize("env", [["env=cartpole"], toy("batched_cartpole")])
def test_each_environment_holds_its_own_random_action(env):
    with assembled("algo=dqn", *env, "sampler.n_envs=4") as (dqn, sampler, _):
        batch = sampler.collect(dqn.exploration_actor(), BatchSize(20_000))
    action = batch.action[..., 0]
    assert dqn.epsilon == 1 and dqn.random_repeat == 5
    assert (action[1:] != action[:-1]).mean() == pytest.approx(1 / 5 / 2, abs=0.015)
    assert (action[:, 1:] != action[:, :-1]).mean() == pytest.approx(1 / 2, abs=0.04)


def test_a_sampled_evaluation_is_random_once_in_a_hundred():
    noise = torch.from_numpy(np.random.default_rng(0).gumbel(size=(300_000, 4)))
    q, allowed = torch.tensor([1.0, 0, 0, 9]), torch.tensor([True, True, True, False])
    counts = ActionValues(q[:, None], q, allowed).sample(noise).long().ravel().bincount()
    assert counts[1:].tolist() == pytest.approx([1000, 1000], rel=0.12)


def test_noisy_layers_explore_but_not_between_epochs():
    with assembled("algo=rainbow", "env=cartpole", *SMALL) as (dqn, sampler, _):
        dqn.epoch(sampler, 0.0)
    layer, x = dqn.policy.noisy[0], torch.randn(5, 256)
    assert [type(each) for each in dqn.policy.noisy] == [NoisyLinear] * 2
    torch.testing.assert_close(layer(x), layer.layer(x))
    dqn.policy.draw_layer_noise(dqn.rng)
    before, after = layer.noise.split(256)
    change = (x @ before + 1)[:, None] * after * 0.5 / 16
    torch.testing.assert_close(layer(x) - layer.layer(x), change, atol=1e-5, rtol=1e-4)


def test_batch_renormalisation_follows_the_batch_and_later_its_running_statistics():
    layer, x = renorm.BatchRenorm(3), 0.5 + 2 * torch.randn(1000, 3)
    with renorm.batch_statistics():
        plain = layer(x)
        torch.testing.assert_close(plain, (x - x.mean(0)) / (x.var(0) + 1e-3).sqrt())
    torch.testing.assert_close(layer.mean, 0.01 * x.mean(0))
    running = layer(x)
    layer.passes += renorm.WARMUP
    with renorm.batch_statistics():
        torch.testing.assert_close(layer(x), running, atol=1e-5, rtol=1e-5)


def test_tqc_drops_the_highest_quantiles_of_all_its_critics():
    words = ["algo=tqc", *toy("Constant"), "algo.critic_hidden_sizes=[]", "algo.n_quantiles=3"]
    with assembled(*words, "algo.dropped_quantiles=1") as (tqc, _, _), torch.no_grad():
        for critics in (tqc.agent.critics, tqc.agent.target_critics):
            for weight in critics.parameters():
                weight.zero_()
        tqc.agent.target_critics.layers[0].bias[:, 0] = torch.tensor([[90.0, 2, 80], [6, 4, 8]])
        zeros = torch.zeros(1, 1)
        minibatch = ReplayBatch(zeros, zeros, torch.ones(1), zeros, torch.tensor([0.5]))
        loss, _ = tqc.critic_loss(minibatch, zeros, torch.tensor([2.0]))
    assert loss == pytest.approx(0.5 * (1 + 0.5 * (5 + 2) - 0.5))  # the levels average 0.5


def test_td7_passes_its_embeddings_and_bounds_on_when_it_copies_its_targets():
    words = ["algo=td7", *toy("Constant"), *SMALL, "policy.width=8", "algo.target_interval=3"]
    with assembled(*words) as (td7, sampler, _):
        td7.epoch(sampler, 0.0)
    generations = td7.embeddings[0], td7.policy.embedding, td7.target_policy.embedding
    history = []
    for td7.updates in range(1, 7):
        td7.update(td7.draw_minibatch())
        history.append([flatten([*network.parameters()]) for network in generations])
        assert td7.bounds[0].tolist() == [0, 0] or td7.updates >= 3
        assert td7.bounds[1].tolist() == [0, 1] or td7.updates > 3  # the reward alone
    assert not history[1][0].equal(history[1][1]) and history[1][1].equal(history[0][1])
    assert history[5][1].equal(history[5][0]) and history[5][2].equal(history[2][0])


def test_td7_keeps_the_policy_of_its_best_episode_if_asked():
    words = ["algo=td7", "env=pendulum", "env.max_episode_length=10", *SMALL, "policy.width=8"]
    words += ["algo.policy_checkpoints=true", "batch_size=10", "algo.warmup_steps=10"]
    with assembled(*words) as (td7, sampler, _):
        td7.epoch(sampler, 0.0)
        played = {}
        for _ in range(8):
            weights, collect = flatten(td7.agent.policy.trainable()), sampler.collect
            scores = []
            sampler.collect = lambda *given: scores.append(x := collect(*given)) or x  # noqa: B023
            assert td7.epoch(sampler, 0.0)["updates"] == 10
            played[scores[-1].score.item()], sampler.collect = weights, collect
    assert td7.trial.record == max(played) and len({*map(id, played.values())}) == 8
    assert flatten(td7.policy.trainable()).equal(played[max(played)])


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        [
            "algo=rainbow",
            *toy("Doors"),
            "sampler.n_envs=4",
            "algo.values=categorical",
            "fused=true",
        ],
        ["algo=dqn", *toy("Bits", n=4), "algo.replay=her", "policy.layer_norm=true"],
        ["algo=dqn", *toy("Falling"), "policy=cnn", "env.frame_stack=2"],
        ["algo=qr_dqn", "env=cartpole", "policy=lstm"],
        ["algo=crossq", *toy("Trail"), *NARROW, "algo.replay=her", "fused=true"],
        ["algo=sac", "env=pendulum", *NARROW, "policy=gru", "algo.critic_layer_norm=true"],
        ["algo=td7", "env=point", "policy.width=8", "algo.policy_checkpoints=true"],
    ],
    ids=lambda words: " ".join(word.rpartition(":")[2] for word in words),
)
def test_it_resumes_exactly_and_is_exported(words):
    run = assert_resumes_exactly(*SMALL, "algo.updates_per_step=0.1", *words, stop=2, end=3)
    result = cli("export", run, "--trust", "--out", "policy.onnx")
    assert result.status == 0, result.err
    assert onnxruntime.InferenceSession("policy.onnx").get_outputs()[0].name == "action"


@pytest.mark.long
def test_a_policy_of_ones_own_learns_under_rainbow():
    own = ["policy=random", "policy._target_=tests.compile.networks.Normed"]
    run = train("algo=rainbow", *toy("Doors"), *own, "sampler.n_envs=4", "total_steps=4000")
    policy = rlrun.load_policy(run, trust=True)
    masks = ({"action_mask": np.arange(4) != door} for door in range(4))
    assert [policy(door, mask) for door, mask in enumerate(masks)] == [3, 3, 3, 2]
    assert evaluate(run)["return_mean"] > 5


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("algo=dqn env=pendulum", "algo=sac if they are continuous"),
        ("algo=rainbow env=cartpole policy=gru", "algo.replay=uniform"),
        ("algo=dqn env=cartpole policy=random", "policy=mlp"),
        (
            "algo=dqn env=cartpole algo.values=categorical algo.value_range=[1,0]",
            "the least return",
        ),
        ("algo=crossq env=pendulum policy=gru", "Use algo=sac"),
        ("algo=tqc env=pendulum algo.dropped_quantiles=25", "fewer than algo.n_quantiles"),
        ("algo=td7 env=pendulum policy=mlp", "policy=td7"),
        ("algo=td7 env=cartpole", "algo=dqn"),
    ],
)
def test_an_impossible_pairing_is_refused_with_what_would_work(words, remedy):
    assert remedy in refused(*words.split())


def test_a_replayed_sequence_begins_in_the_state_that_was_played():
    words = "algo=dqn", "env=mountain_car", "policy=gru", "policy.sequence_length=4"
    with assembled(*words) as (dqn, sampler, _):
        dqn.replay.add(played := sampler.collect(dqn.policy.actor(), BatchSize(60)))
        drawn = dqn.draw_minibatch()
    rows = torch.from_numpy(played.observation[:, 0])
    times = torch.cdist(drawn.observation[0], rows, p=1).argmin(1)
    assert drawn.state.abs().sum() > 0
    np.testing.assert_array_equal(drawn.state, played.state[times, 0])


class Narrowing(gym.Env):
    """Only its first action is ever allowed."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action == 0
        return np.zeros(1, np.float32), -1.0, False, False, {}

    def action_masks(self):
        return np.array([True, False, False])


def narrowing_copies(num_envs):
    return gym.vector.SyncVectorEnv([lambda: gym.wrappers.TimeLimit(Narrowing(), 4)] * num_envs)


@pytest.mark.parametrize("env", [Narrowing, narrowing_copies])
def test_a_mask_holds_at_a_time_limit(env):
    words = "algo=dqn", *toy(env), *SMALL, *["env.max_episode_length=4"] * (env is Narrowing)
    with assembled(*words) as (dqn, sampler, _):
        batch = sampler.collect(dqn.exploration_actor(), BatchSize(20))
        masks = dqn.policy.inputs.mask(torch.from_numpy(batch.next_observation[batch.valid]))
    assert batch.done.any()
    assert masks.sum(-1).tolist() == [1] * len(masks)


@pytest.mark.long
def test_td7_starts_from_another_runs_policy_and_bounds():
    words = "algo=td7", "env=pendulum", *SMALL, "policy.width=8", "algo.target_interval=20"
    source = train(*words, "n_epochs=2")
    again = train(*words, "n_epochs=1", f"init_from={source}", "algo.policy_checkpoints=true")
    before, after = weights(source), weights(again)
    assert after["value_bounds.bounds"] == before["value_bounds.bounds"] != bytes(16)
    names = [name for name in before if name.startswith("policy.") and name.endswith("weight")]
    assert [after[f"learning_{name}"] for name in names] == [before[name] for name in names]


def test_what_would_learn_wrongly_in_silence_is_refused():
    source = train("algo=qr_dqn", "env=cartpole", *SMALL, "n_epochs=1")
    words = "algo=qr_dqn", "env=cartpole", "algo.values=categorical", f"init_from={source}"
    assert "algo.values=quantiles" in refused(*words)
    assert "algo=crossq" in refused("algo=sac", "env=pendulum", "policy.batch_norm=true")
    assert "frame_skip=1" in refused(
        "algo=dqn", *toy("Bits"), "algo.replay=her", "env.frame_skip=2"
    )
    own = f"--config-dir={ROOT}/docs/examples", "policy=fourier"
    assert "nn.Linear" in refused(*own, "algo=rainbow", "env=cartpole")
