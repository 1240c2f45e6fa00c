"""Tasks and trials on workers."""

import numpy as np
import pytest

from rlrun.nets.policy import RandomActor
from rlrun.types import BatchSize
from tests.sampling.support import assert_same_batch
from tests.support import assembled, assert_same_run, cli, train
from tests.toys import toy

pytestmark = [pytest.mark.usefixtures("quick_start"), pytest.mark.long]

TWO = ["sampler=process", "sampler.n_workers=2", "sampler.n_envs=4"]
TASKS = tuple({"level": np.array([level])} for level in (5, 6, 7, 8))
SIZES = [
    *(BatchSize(steps=16), BatchSize(steps=20, tasks=TASKS)),
    *(BatchSize(episodes=6, tasks=TASKS[::-1]), BatchSize(steps=16)),
]


def collect(*words, sizes=SIZES):
    with assembled("algo=trpo", *words) as (algorithm, sampler, _):
        return [sampler.collect(RandomActor(algorithm.policy.spaces), size) for size in sizes]


def test_workers_take_tasks_and_turns_as_local_does_though_one_dies_within_a_task(tmp_path):
    batches = collect(*toy("InTurn", dies_at=13), *TWO)
    assert (tmp_path / "died").exists()
    for batch, local in zip(batches, collect(*toy("InTurn"), TWO[-1]), strict=True):
        assert_same_batch(batch, local)


def test_with_spares_each_task_keeps_its_column():
    *_, batch = collect(
        *toy("Shown"), *TWO, "sampler.spare_workers=2", sizes=SIZES[:1] * 5 + SIZES[:2]
    )
    assert (batch.observation[..., 0] == [5, 6, 7, 8]).all()


def test_a_worker_lost_within_a_trial_is_replaced_and_the_bits_are_the_same():
    words = ["algo=rl2_ppo", *TWO, "batch_size=16", "n_epochs=4", "checkpoint.every=1"]
    result = cli(*words, *toy("Shown", dies_at=19), "run_dir=run")
    assert result.status == 0 and "died of signal 9" in result.err
    assert "resume exactly" not in result.err and "undisturbed" not in result.err
    assert_same_run("run", train(*words, *toy("Shown")))
