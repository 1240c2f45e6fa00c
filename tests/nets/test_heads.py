"""The options of the Gaussian."""

import math

import pytest
import torch
from torch.testing import assert_close

from tests.nets.helpers import collect, distribution, unsettle
from tests.support import TINY, assembled, assert_resumes_exactly, refused, train, weights
from tests.toys import toy

BOX = toy("varied", actions="box")
SOURCES = ["vector", "shared", "network"]


def spread(policy, batch):
    return distribution(policy, batch).log_std.exp()


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("form", ["exp", "softplus"])
def test_the_spread_starts_at_init_std_and_keeps_its_limits(source, form):
    words = [f"policy.std_source={source}", f"policy.std_parameterization={form}"]
    words += ["policy.init_std=0.3", "policy.min_std=0.2", "policy.max_std=0.5"]
    with assembled(*BOX, *words) as (algorithm, sampler, _):
        policy = algorithm.policy
        batch = collect(policy, sampler)
    std = spread(policy, batch)
    assert_close(std, torch.full_like(std, 0.3), rtol=0.03, atol=0)

    raw = policy.head.raw_std if source == "vector" else policy.head.std_layer.bias
    function = math.exp if form == "exp" else lambda p: math.log1p(math.exp(p))
    assert function(raw[0].item()) == pytest.approx(0.3)

    std = spread(unsettle(policy), batch)
    assert (std[0, 0] == std).all() == (source == "vector")
    raw.data += torch.tensor([-50, 50])
    assert sorted(spread(policy, batch)[0, 0].tolist()) == pytest.approx([0.2, 0.5])


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["env=pendulum"], 1),
        (["env=hopper"], 2.5 / 3),
        (["env=gym", "env.id=Humanoid-v5"], 0.35),
        (["env=pendulum", "policy.max_std=0.4"], 0.4),
        (["env=hopper", "policy.min_std=0.9"], 0.9),
    ],
)
def test_an_automatic_spread_is_less_for_more_values_and_within_its_limits(words, expected):
    with assembled("algo=trpo", "~tuned", *words) as (algorithm, _, _):
        std = algorithm.policy.head.raw_std.detach().exp()
    assert_close(std, torch.full_like(std, expected))


@pytest.mark.parametrize(("limit", "sign"), [("max_std", 1), ("min_std", -1)])
def test_a_spread_that_was_pushed_against_a_limit_can_leave_it(limit, sign):
    with assembled(*BOX, f"policy.{limit}=1", "policy.init_std=1") as (algorithm, sampler, _):
        policy = algorithm.policy
        batch = collect(policy, sampler, steps=8)
    optimiser = torch.optim.Adam([policy.head.raw_std], lr=0.01)
    for direction in (sign, -sign):
        for _ in range(40):
            optimiser.zero_grad()
            (-direction * spread(policy, batch).log().mean()).backward()
            optimiser.step()
            assert (sign * spread(policy, batch).log()).max() <= 0
    assert (sign * spread(policy, batch).log()).max() < -0.2


def test_a_network_of_its_own_leaves_the_mean_alone():
    words = "policy.std_source=network", "policy.std_hidden_sizes=[7]"
    with assembled(*BOX, *words) as (algorithm, sampler, _):
        policy = algorithm.policy
        spread(policy, collect(policy, sampler)).sum().backward()
    reached = {name: p.shape for name, p in policy.named_parameters() if p.grad is not None}
    assert sorted(reached.values()) == [(2,), (2, 7), (7,), (7, 3)]


@pytest.mark.parametrize("learn", [True, False])
def test_learn_std(learn):
    run = train(*BOX, *TINY, f"policy.learn_std={learn}", "policy.init_std=1")
    assert any(weights(run)["policy.head.raw_std"]) == learn  # it starts at log 1


def test_squashed_actions_need_no_clipping():
    with assembled(*BOX, "policy.squash=true", "policy.init_std=2") as (algorithm, sampler, _):
        assert 0.9 < abs(collect(algorithm.policy, sampler).action).max() <= 1


@pytest.mark.long
@pytest.mark.parametrize("algo", ["trpo", "ppo"])
@pytest.mark.parametrize("source", SOURCES)
def test_every_source_trains_and_resumes(algo, source):
    words = [f"policy.std_source={source}", "policy.std_parameterization=softplus"]
    words += [f"algo={algo}", f"policy.squash={source == 'shared'}"]
    assert_resumes_exactly(*toy("varied", actions="mixed"), *TINY, *words, stop=1, end=2)


@pytest.mark.parametrize(
    ("words", "fix"),
    [
        (["policy.init_std=0.5", "policy.max_std=0.4"], "policy.init_std must lie between"),
        (["policy.min_std=2", "policy.max_std=1"], "must not be above"),
        (["policy.learn_std=false", "policy.std_source=shared"], "policy.std_source=vector"),
    ],
)
def test_options_that_contradict_each_other_are_refused(words, fix):
    assert fix in refused(*BOX, *words)
