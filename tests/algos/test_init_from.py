"""One algorithm starting from another's networks."""

import math
import shlex

import pytest

from tests.support import TINY, cli, column, refused, train, weights
from tests.toys import toy

PENDULUM = ["env=pendulum", "~tuned", *TINY, "policy.hidden_sizes=[8]"]


def test_a_new_standard_deviation_replaces_the_trained_one():
    source = train("algo=ppo", *PENDULUM)
    run = train("algo=ppo", *PENDULUM, f"init_from={source}", "policy.init_std=0.1")
    assert column(run, "entropy")[0] == pytest.approx(math.log(2 * math.pi * math.e * 0.01) / 2)


def test_reward_statistics_are_primed_when_only_those_of_observations_came_along():
    words = [*toy("Constant", reward=1000), *TINY]
    source = train("algo=trpo", "baseline=linear_feature", "env.normalize_reward=false", *words)
    run = train("algo=ppo", *words, f"init_from={source}")
    fresh = train("algo=ppo", *words)
    assert column(run, "value_loss")[0] == pytest.approx(column(fresh, "value_loss")[0], rel=0.1)


def test_td3_can_follow_sac_and_its_target_starts_as_the_policy():
    source = train("algo=sac", *PENDULUM, "seed=1")
    words = ["algo=td3", *PENDULUM, f"init_from={source}"]
    remedy = shlex.split(refused(*words).partition("Add:")[2])
    result = cli(*words, *remedy, "algo.critic_activation=tanh", "run_dir=run")
    assert "for lack of a match there: critics, target_critics" in result.out
    name = "policy.head.output.weight"
    assert weights("run")[f"target_{name}"] == weights(source)[name]


def test_sac_cannot_follow_a_policy_that_was_not_squashed():
    source = train("algo=ppo", *PENDULUM)
    assert "trained with policy.squash=true" in refused(
        "algo=sac", *PENDULUM, f"init_from={source}"
    )
