import math

import numpy as np
import pytest
import torch

from rlrun.data.replay import ReplayBatch
from rlrun.maths.optimization import flatten
from rlrun.nets.policy import distribution_of
from tests.support import assembled, assert_resumes_exactly, column, evaluate, train
from tests.toys import toy

SMALL = [
    *("policy.hidden_sizes=[16]", "algo.critic_hidden_sizes=[32]", "algo.minibatch_size=32"),
    *("algo.warmup_steps=100", "algo.cycle_steps=50", "algo.lr=0.01", "batch_size=100"),
]


def learned_value(*words):
    """Of the constant task at a discount of 0.5, and the algorithm's last metrics."""
    words = [*SMALL, "algo.discount=0.5", "algo.polyak=0.8", *words]
    with assembled(*words) as (algorithm, sampler, _):
        metrics = [algorithm.epoch(sampler, epoch / 4) for epoch in range(4)][-1]
    return metrics["q_mean"], metrics


@pytest.mark.parametrize("n_step", [1, 3])
def test_td3_bootstraps_through_a_time_limit(n_step):
    value, _ = learned_value("algo=td3", *toy("Constant"), f"algo.n_step={n_step}")
    assert value == pytest.approx(2, abs=0.05)


def test_td3_does_not_bootstrap_through_a_termination():
    # The critic cannot see the clock, so Q = 1 + 0.5 * 4/5 * Q.
    value, _ = learned_value("algo=td3", *toy("Constant", terminates=True))
    assert value == pytest.approx(1 / 0.6, abs=0.1)


@pytest.mark.long
def test_sac_values_include_the_entropy_to_come():
    words = ["algo.learn_temperature=false", "algo.temperature=2"]
    value, metrics = learned_value("algo=sac", *toy("Constant"), *words)
    assert metrics["entropy"] == pytest.approx(math.log(2), abs=0.05)  # uniform on [-1, 1]
    assert value == pytest.approx((1 + 0.5 * 2 * metrics["entropy"]) / 0.5, abs=0.15)
    assert metrics["temperature"] == 2


@pytest.mark.long
def test_a_learned_temperature_brings_the_entropy_to_its_target():
    words = ["algo=sac", *toy("Aim"), *SMALL, "algo.temperature=0.3", "algo.target_entropy=-0.5"]
    entropy = column(train(*words, "n_epochs=7"), "entropy")
    assert entropy[-1] == pytest.approx(-0.5, abs=0.15)


@pytest.mark.long
@pytest.mark.parametrize("name", ["sac", "td3"])
@pytest.mark.parametrize(
    "shown_as", ["vector", *(pytest.param(x, marks=pytest.mark.slow) for x in ("image", "dict"))]
)
def test_it_learns_to_aim(name, shown_as):
    words = [f"algo={name}", *toy("Aim", shown_as=shown_as), *SMALL, "algo.warmup_steps=200"]
    # A policy as quick as its critics would run to a bound before they had learned anything.
    words += ["algo.lr=3e-4", "algo.critic_lr=3e-3", "algo.critic_hidden_sizes=[64,64]"]
    words += ["policy.hidden_sizes=[128]"]
    words += ["policy=cnn"] * (shown_as == "image")
    assert evaluate(train(*words, "n_epochs=10"))["return_mean"] > -0.4


@pytest.mark.long
@pytest.mark.parametrize("name", ["sac", "td3"])
def test_images_in_a_dict_resume_exactly(name):
    words = [f"algo={name}", *toy("Aim", shown_as="dict"), *SMALL, "algo.updates_per_step=0.03"]
    assert_resumes_exactly(*words, "policy=cnn", stop=2, end=3)


@pytest.mark.parametrize(
    ("words", "updates", "steps"),
    [
        ("algo.updates_per_step=0.1 algo.cycle_steps=1", [0, 2, 2], 20),
        ("algo.updates_per_step=0.125 algo.cycle_steps=7", [0, 2, 3], 20),
        ("algo.updates_per_step=2 algo.warmup_steps=55", [0, 0, 10], 20),
        ("algo.updates_per_step=0.5 sampler.n_envs=3 algo.cycle_steps=1", [0, 11, 10], 21),
        ("algo.updates_per_step=0.5 sampler.n_envs=3 batch_episodes=4", [0, 10, 10], 20),
    ],
)
def test_updates_follow_the_steps_after_the_warm_up(words, updates, steps):
    size = ["algo.cycle_steps=1", *["batch_size=20"] * ("batch_episodes" not in words)]
    common = [*SMALL[:-1], "algo.warmup_steps=20", *size, "n_epochs=3"]
    run = train("algo=td3", *toy("Constant"), *common, *words.split())
    assert column(run, "updates") == updates
    assert column(run, "steps") == [steps, 2 * steps, 3 * steps]


def first_target(*words):
    """The critics' target for r = 1 and a discount of 0.5, where the policy's mean is 0, the noise
    is 3, and the target critics are 10 + a and 20 + a."""
    zeros = torch.zeros(1, 1)
    with assembled(*toy("Constant"), "algo.critic_hidden_sizes=[]", *words) as (algorithm, _, _):
        with torch.no_grad():
            for network in (algorithm.policy, *algorithm.networks().values()):
                for parameter in network.parameters():
                    parameter.zero_()
            (layer,) = algorithm.agent.target_critics.layers
            layer.weight[:, 1], layer.bias[:, 0, 0] = 1, torch.tensor([20.0, 10.0])
        algorithm.agent.noise = lambda *shape: torch.full(shape, 3.0)
        algorithm.updates = 1
        minibatch = ReplayBatch(zeros, zeros, torch.ones(1), zeros, torch.tensor([0.5]))
        return algorithm.update(minibatch)["critic_loss"] ** 0.5


@pytest.mark.parametrize(
    ("noise", "clip", "action"), [(0.1, 0.5, 0.3), (0.2, 0.5, 0.5), (1, 2, 1), (0, 0.5, 0)]
)
def test_the_target_of_td3_worked_by_hand(noise, clip, action):
    target = first_target(
        "algo=td3", f"algo.target_noise={noise}", f"algo.target_noise_clip={clip}"
    )
    assert target == pytest.approx(1 + 0.5 * (10 + action))


def test_the_target_of_sac_worked_by_hand():
    action = math.tanh(3)
    log_prob = -(3**2) / 2 - math.log(2 * math.pi) / 2 - math.log(1 - action**2)
    target = first_target("algo=sac", "algo.temperature=2")
    assert target == pytest.approx(1 + 0.5 * (10 + action - 2 * log_prob), rel=1e-5)


def test_the_critics_have_a_learning_rate_of_their_own():
    with assembled("algo=sac", *toy("Aim"), *SMALL, "algo.critic_lr=0.5") as (sac, sampler, _):
        sac.epoch(sampler, 0.0)
        before = [flatten([*net.parameters()]) for net in (sac.policy, sac.agent.critics)]
        sac.update(sac.draw_minibatch())
        after = [flatten([*net.parameters()]) for net in (sac.policy, sac.agent.critics)]
    # Adam's first step is as long as its learning rate.
    steps = [float((new - old).abs().max()) for old, new in zip(before, after, strict=True)]
    assert steps == pytest.approx([0.01, 0.5], rel=0.01)


def test_td3_delays_its_policy_and_targets():
    with assembled("algo=td3", *toy("Aim"), *SMALL, "algo.polyak=0.75") as (td3, sampler, _):
        td3.epoch(sampler, 0.0)
        networks = [td3.agent.critics, td3.policy, td3.agent.target_critics, td3.target_policy]
        history = [[flatten([*net.parameters()]) for net in networks]]
        for td3.updates in (1, 2):
            td3.update(td3.draw_minibatch())
            history.append([flatten([*net.parameters()]) for net in networks])
    start, first, second = history
    assert list(map(torch.equal, start, first)) == [False, True, True, True]
    for online, target in (0, 2), (1, 3):
        assert not second[online].equal(first[online])
        torch.testing.assert_close(second[target], 0.75 * start[target] + 0.25 * second[online])


def test_warm_up_is_uniform_and_td3_then_explores_around_its_policy():
    with assembled("algo=td3", *toy("Constant"), "algo.warmup_steps=500") as (td3, sampler, _):
        td3.epoch(sampler, 0.0)
        stored = td3.replay.state_dict()
        explored = sampler.collect(td3.exploration_actor(), td3.batch_size).action
        centre = distribution_of(td3.policy, torch.zeros(1, 1)).sample(None).item()
    assert stored["action"][stored["is_step"]].std() == pytest.approx(3**-0.5, abs=0.04)
    assert np.sqrt(np.mean((explored - centre) ** 2)) == pytest.approx(0.1, abs=0.01)
