import numpy as np
import pytest
import torch

from rlrun.sampling.importance import episode_weights, with_reused
from rlrun.types import BatchSize
from tests.support import TINY, assembled, assert_same_run, cli, column, table, train
from tests.toys import toy

IMPORTANCE = ["algo=trpo", "env=cartpole", "sampler=importance", *TINY]


def test_weights_on_a_case_worked_by_hand():
    ratio = np.array([[2, 0.5], [3, 0.5], [0.5, 4], [4, 99]])
    first = np.array([[False, True], [False, False], [True, False], [False, False]])
    valid = ratio != 99
    weight, ess = episode_weights(log_ratio=np.log(ratio), first=first, valid=valid, cap=5)
    # The episodes weigh 2 * 3, 0.5 * 4 and 0.5 * 0.5 * 4.
    np.testing.assert_allclose(weight, [[5, 1], [5, 1], [2, 1], [2, 0]])
    assert ess == pytest.approx(((6 + 2 + 1) ** 2 / (36 + 4 + 1) - 1) / 2)


def test_reused_steps_stand_for_the_policy_as_it_is_now():
    words = ["algo=vpg", *toy("Aim"), "sampler=importance", "sampler.max_weight=100"]
    with assembled(*words) as (algorithm, sampler, _):
        sampler.collect(algorithm.policy.actor(), BatchSize(4000))
        with torch.no_grad():
            algorithm.policy.head.output.bias += 0.5
        batch = sampler.collect(algorithm.policy.actor(), BatchSize(80))
        samples, *_ = algorithm.estimate(*with_reused(batch, batch.reused)[:2], 0.0)
    (old,) = batch.reused
    assert old.batch.action.mean() == pytest.approx(0, abs=0.05)
    assert samples.mean(samples.action[..., 0]) == pytest.approx(0.5, abs=0.05)
    assert samples.mean(samples.advantage) == pytest.approx(0, abs=1e-5)
    assert old.ess == pytest.approx(np.exp(-(0.5**2)), abs=0.03)


def test_it_looks_back_so_far_and_counts_only_real_steps():
    run = train(*IMPORTANCE, "n_epochs=4", "sampler.look_back=2", "sampler.min_ess=0")
    assert [row["reused_steps"] for row in table(run)] == ["", "96", "192", "192"]
    assert column(run, "steps") == [96, 192, 288, 384]


def test_batches_under_the_floor_are_left_out():
    assert_same_run(train(*IMPORTANCE, "sampler.min_ess=1"), train(*IMPORTANCE, "sampler=local"))


@pytest.mark.long
@pytest.mark.parametrize("algorithm", ["trpo", "ppo"])
def test_it_works_with_whole_episodes_and_memory(algorithm):
    words = ["env=cartpole", "sampler=importance", "batch_episodes=5", "n_epochs=3", "policy=gru"]
    run = train(f"algo={algorithm}", *words)
    assert column(run, "reused_steps") == np.diff([0, *column(run, "steps")])[:2].tolist()


def test_a_run_can_change_its_batch_size_on_a_resume():
    run = train(*IMPORTANCE)
    assert cli(f"resume={run}", "n_epochs=4", "batch_size=150").status == 0
    assert column(run, "reused_steps") == [96, 96, 150]
