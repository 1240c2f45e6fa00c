"""Workers that die, hang or fail."""

import time
from pathlib import Path

import psutil
import pytest

from rlrun.nets.policy import RandomActor
from rlrun.types import BatchSize
from tests.sampling.support import SMALL, alive, assert_same_batch, wait_until
from tests.support import assembled, assert_same_run, checkpoints, cli, train
from tests.toys import toy

pytestmark = pytest.mark.usefixtures("quick_start")

TWO = ["sampler=process", "sampler.n_workers=2"]
JOB = [*SMALL, *TWO, "checkpoint.every=1"]  # each worker takes 40 steps an epoch


def troubled(trouble, *words, at=100, **kwargs):
    return cli(*words, *toy("Troubled", trouble=trouble, at=at, **kwargs), "run_dir=run")


@pytest.mark.long
@pytest.mark.parametrize(
    ("trouble", "message"),
    [
        ("die", "died of signal 9"),
        ("exit", "exited with status 3"),
        ("hang", "took no step for 2 s"),
        ("freeze", "took no step for 2 s"),
    ],
)
def test_a_worker_lost_in_mid_epoch_is_replaced_and_the_bits_are_the_same(trouble, message):
    result = troubled(trouble, *JOB, "sampler.timeout=2")
    assert result.status == 0, result.err
    assert "Warning: Worker " in result.err and message in result.err
    assert "resume exactly" not in result.err and "undisturbed" not in result.err
    assert_same_run("run", train(*JOB, *toy("Walk")))
    pids = [int(path.readlink().name) for path in Path().glob("*-[0-9]*") if path.is_symlink()]
    assert len(pids) == 1 + (trouble == "hang")
    wait_until(lambda: not alive(map(psutil.Process, filter(psutil.pid_exists, pids))), 10)


@pytest.mark.parametrize(
    "words",
    [
        ["algo=sac", "algo.warmup_steps=188", "batch_size=104", "n_epochs=2"],
        ["algo=trpo", "policy=lstm", "batch_episodes=8", "n_epochs=4"],
    ],
)
@pytest.mark.long
def test_both_workers_can_be_lost_under_other_ways_of_collecting(words):
    words = [*words, *TWO, "sampler.n_envs=4"]
    result = troubled("die", *words, times=2)
    assert result.status == 0 and result.err.count("died of signal 9") == 2
    assert_same_run("run", train(*words, *toy("Walk")))


@pytest.mark.parametrize("env", [toy("SavesItselfWithGlobalNoise"), ["env=hopper"]])
@pytest.mark.long
def test_workers_killed_between_small_collects_lose_nothing(lasting, env):
    def batches(kill_at):
        with assembled(*env, *TWO, tried=True) as (algorithm, sampler, _):
            actor = RandomActor(algorithm.policy.spaces)
            for call in range(60):
                if call in kill_at:
                    for worker in alive(psutil.Process(lasting.process.pid).children()):
                        worker.kill()
                yield sampler.collect(actor, BatchSize(steps=8))

    for batch, other in zip(list(batches({1, 20, 21, 50})), list(batches({})), strict=True):
        assert_same_batch(batch, other)


@pytest.mark.long
def test_small_collects_seldom_carry_a_state_yet_what_is_kept_stays_bounded():
    with assembled(*toy("Walk"), *TWO) as (algorithm, sampler, _):
        actor, states = algorithm.policy.actor(), []
        for _ in range(50):
            sampler.collect(actor, BatchSize(steps=8))
            states.append(sampler.workers[0].saved)
        assert len(set(states)) < 25
        actor.ballast = bytes(12_000_000)
        for _ in range(5):
            sampler.collect(actor, BatchSize(steps=8))
            assert sum(len(done.request) for done in sampler.workers[0].since_saved) < 32_000_000


@pytest.mark.long
def test_retries_are_bounded_and_the_run_can_go_on_from_its_checkpoint():
    result = troubled("die", *JOB, "sampler.retries=2", "sampler.n_workers=1", at=100, times=99)
    assert result.status == 1 and "Traceback" not in result.err
    assert "Error: Worker 0 (environments 0 to 3) died of signal 9" in result.err
    assert "sampler.retries=2" in result.err and "retry 2 of 2" in result.err
    assert checkpoints("run")
    for number in range(99):
        Path(f"trouble-{number}").is_symlink() or Path(f"trouble-{number}").touch()
    train("resume=run", "trust=true")
    assert_same_run("run", train(*JOB, "sampler.n_workers=1", *toy("Walk")))


@pytest.mark.parametrize("edited", ["mine.py", "gears.py"])
@pytest.mark.long
def test_a_worker_that_is_replaced_after_an_edit_has_the_first_version(edited):
    Path("gears.py").write_text("RATIO = 1\n")
    Path("mine.py").write_text(
        "import gears\nfrom tests.toys.walks import Troubled\n"
        "class Mine(Troubled):\n"
        "    def edit(self):\n"
        f"        with open({edited!r}, 'a') as file: file.write('1 / 0')\n"
        "        self.die()\n"
    )
    env = [*toy("Troubled", trouble="edit", at=100), "env.id=mine.py:Mine"]
    result = cli(*JOB, *env, "run_dir=run")
    assert result.status == 0 and "A new one is doing its work again" in result.err
    assert Path(edited).read_text().endswith("1 / 0")


@pytest.mark.long
def test_an_exception_is_shown_with_the_users_traceback_and_not_retried():
    result = troubled("fail", *JOB)
    assert result.status == 1 and "retry" not in result.err
    assert "Error: Worker " in result.err and "ZeroDivisionError: the gearbox jammed" in result.err
    assert 'walks.py", line' in result.err and "in fail" in result.err
    assert checkpoints("run")[-1].name == "epoch_000002"


@pytest.mark.long
def test_nan_in_a_worker_is_named_without_a_traceback():
    result = troubled("spoil", *JOB)
    assert result.status == 1 and "Traceback" not in result.err
    assert "observation is NaN or infinite at step 50 of environment" in result.err


@pytest.mark.long
@pytest.mark.parametrize("replay", ["true", "false"])
def test_where_the_work_cannot_be_repeated_the_run_says_so_and_goes_on(replay):
    result = troubled("die", *JOB, f"env.replay_on_resume={replay}", repeatable=False)
    assert result.status == 0 and "Starting fresh episodes" in result.err


@pytest.mark.long
def test_a_long_batch_or_replay_is_no_hang():
    words = [*toy("Slow", seconds=0.05, lengths=[999]), "sampler=process", "sampler.n_envs=1"]
    words += ["sampler.timeout=4", "sampler.retries=0"]
    state = None
    for steps in (120, 1):
        with assembled(*words) as (algorithm, sampler, _):
            if state:
                sampler.load_state_dict(state)
            start = time.monotonic()
            batch = sampler.collect(algorithm.policy.actor(), BatchSize(steps=steps))
            assert time.monotonic() - start > 6
            state = sampler.state_dict()
    assert batch.step.item() == 120
