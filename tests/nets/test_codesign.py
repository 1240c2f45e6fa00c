import numpy as np
import pytest

import rlrun
from tests.support import TINY, assembled, assert_resumes_exactly, column, refused, train

WORDS = ["algo=ppo", "env=mass_spring", "algo.update_epochs=2", *TINY]


def test_the_log_has_the_hardware_that_the_environment_gets_in_every_state():
    run = assert_resumes_exactly(*WORDS)
    policy, logged = rlrun.load_policy(run), [column(run, f"hardware/{i}")[-1] for i in range(50)]
    near, far = policy.act(np.array([0.1, 0.0])), policy.act(np.array([0.5, 2.0]))
    assert near[0] != far[0]
    assert near[1:].tolist() == far[1:].tolist() == pytest.approx(logged, abs=1e-9)
    sums = column(run, "hardware/sum")
    assert sums[0] != sums[-1] == pytest.approx(sum(logged))


def test_frozen_hardware_neither_moves_nor_varies():
    words = [*WORDS, "policy.learn_hardware=false", "policy.hardware_init=0.3"]
    run = train(*words)
    assert column(run, "hardware/sum") == pytest.approx([0.15, 0.15])
    assert column(run, "policy_changed") == [1, 1]
    with assembled(*words) as (algorithm, sampler, _):
        batch = sampler.collect(algorithm.policy.actor(), algorithm.batch_size)
    assert batch.info["bar_length"] == pytest.approx(0.15, abs=1e-5)


def test_a_new_run_from_another_keeps_its_hardware_unless_it_asks_for_other():
    first = train(*WORDS)
    frozen = [*WORDS, f"init_from={first}", "policy.learn_hardware=false", "n_epochs=1"]
    assert column(train(*frozen), "hardware/sum") == column(first, "hardware/sum")[-1:]
    assert column(train(*frozen, "policy.hardware_init=0.2"), "hardware/sum") == pytest.approx(
        [0.1]
    )


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("env=cartpole policy=codesign", "one Box"),
        ("env=hopper policy=codesign", "policy.n_hardware=50"),
        ("env=mass_spring env.action_scale=2", "env.action_scale=1"),
    ],
)
def test_bad_input(words, advice):
    assert advice in refused(*words.split())
