"""A run that is stopped, by any means, and resumed is the run that was never stopped."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import time
from pathlib import Path
from signal import SIGINT, SIGKILL, SIGTERM

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlrun.envs.mujoco.task import mujoco_version
from rlrun.run import signals
from tests.run.helpers import BATCHED_STEP, SERIAL_STEP, STEPS, before_call, signalled, small
from tests.support import assert_same_run, checkpoints, cli, column, start, table, train

QUICK = [("trpo", "hopper", SIGINT), ("ppo", "Homing", SIGKILL), ("vpg", "hopper", SIGTERM)]
MATRIX = [
    pytest.param(*cell, id=f"{cell[0]}-{cell[1]}-{cell[2].name}", marks=[pytest.mark.slow] * rare)
    for cell in itertools.product(
        ["trpo", "ppo", "vpg"], ["hopper", "Homing"], [SIGINT, SIGTERM, SIGKILL]
    )
    for rare in [cell not in QUICK]
]


def status(run):
    return json.loads(Path(run, "run.json").read_text())["status"]


def saved(run):
    return [int(path.name.removeprefix("epoch_")) for path in checkpoints(run)]


def board_steps(run):
    return [event.step for event in EventAccumulator(str(run)).Reload().Scalars("epoch")]


def resume(run="run", *words):
    result = cli(f"resume={run}", "trust=true", *words)
    assert result.status == 0, result.err
    assert "Warning" not in result.err
    return result.out


@pytest.fixture
def at_step(monkeypatch):
    return lambda call, action: before_call(SERIAL_STEP, call, action, monkeypatch.setattr)


@pytest.mark.long
@pytest.mark.parametrize(("algo", "env", "number"), MATRIX)
def test_a_process_stopped_in_mid_episode_resumes_exactly(algo, env, number):
    words = small("n_epochs=10", "checkpoint.every=5", "eval.episodes=2", env=env, algo=algo)
    words += ["algo.lr_schedule=linear"] * (algo != "trpo")
    step = BATCHED_STEP if env == "hopper" and mujoco_version() >= (3, 17) else SERIAL_STEP
    stopped = signalled(step, 7 * STEPS + 11, number, *words, "run_dir=run")

    if number == SIGKILL:
        assert (stopped.returncode, saved("run"), len(table("run"))) == (-SIGKILL, [5], 7)
    else:
        assert (stopped.returncode, saved("run")) == (128 + number, [5, 8]), stopped.stderr
        assert status("run") == "stopped"
        assert "resume=run" in stopped.stderr
        assert "Traceback" not in stopped.stderr
    ended = [row for row in table("run", "episodes.csv") if int(row["epoch"]) <= saved("run")[-1]]
    assert sum(int(row["length"]) for row in ended) < saved("run")[-1] * 3 * STEPS  # in mid-episode

    resume()
    assert_same_run("run", train(*words))
    assert status("run") == "finished"
    assert board_steps("run") == [3 * STEPS * epoch for epoch in range(1, 11)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("function", "call", "left"),
    [
        pytest.param("rlrun.run.serialization.save", 9, [1], id="during a save"),
        pytest.param(SERIAL_STEP, 5, [], id="before the first save", marks=pytest.mark.long),
        pytest.param(
            "rlrun.run.checkpoints.Checkpoints.prune",
            2,
            [1, 2],
            id="pruning",
            marks=pytest.mark.long,
        ),
        pytest.param(
            "rlrun.run.loggers.metrics.MetricsLogger.write_row",
            2,
            [3],
            id="last row",
            marks=pytest.mark.long,
        ),
        pytest.param("yaml.safe_dump", 1, [], id="writing the config", marks=pytest.mark.long),
    ],
)
def test_the_same_command_goes_on_after_a_kill_at_an_awkward_moment(function, call, left):
    words = small("n_epochs=3", "checkpoint.every=1", "checkpoint.keep=1", "log.every=2")
    assert signalled(function, call, SIGKILL, *words, "run_dir=run").returncode == -SIGKILL
    assert saved("run") == left
    assert_same_run(train(*words, "run_dir=run"), train(*words))
    assert column("run", "epoch") == [2, 3]
    assert status("run") == "finished"


def test_stopping_twice_with_a_schedule_normalisation_and_sparse_logs(at_step):
    words = small("n_epochs=7", "algo.lr_schedule=cosine", "log.every=3", algo="ppo")
    whole = train(*words)
    at_step(STEPS + 1, lambda: signal.raise_signal(SIGINT))
    assert cli(*words, "run_dir=run").status == 130
    at_step(STEPS + 1, lambda: signal.raise_signal(SIGTERM))
    assert cli("resume=run", "trust=true").status == 143
    assert saved("run") == [2, 4]
    resume()
    assert_same_run("run", whole)
    assert column("run", "epoch") == [3, 6, 7]


def test_a_slow_epoch_is_abandoned_and_the_loss_is_stated(at_step, monkeypatch):
    words = small("n_epochs=5", "checkpoint.every=2")
    whole = train(*words)
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.05)
    at_step(3 * STEPS + 1, lambda: (signal.raise_signal(SIGTERM), time.sleep(60)))
    result = cli(*words, "run_dir=run")
    assert result.status == 143
    assert "more than 0.05 s, so it was abandoned" in result.err
    assert "The last checkpoint is epoch 2, with 1 later epoch lost." in result.err
    resume()
    assert_same_run("run", whole)


def test_a_slow_save_is_not_abandoned(monkeypatch):
    monkeypatch.setattr(signals, "GRACE_SECONDS", 0.05)

    def slowly():
        signal.raise_signal(SIGTERM)
        time.sleep(0.2)

    before_call("rlrun.run.serialization.save", 1, slowly, monkeypatch.setattr)
    assert cli(*small("n_epochs=5", "checkpoint.every=2", "run_dir=run")).status == 143
    assert (saved("run"), column("run", "epoch")) == ([2], [1, 2])


@pytest.mark.parametrize(("echo_seconds", "left"), [(0, []), (600, [1])])
def test_a_second_ctrl_c_leaves_at_once_unless_it_is_an_echo(
    at_step, monkeypatch, echo_seconds, left
):
    monkeypatch.setattr(signals, "_ECHO_SECONDS", echo_seconds)
    at_step(5, lambda: [signal.raise_signal(SIGINT) for _ in range(2)])
    assert cli(*small("run_dir=run")).status == 130
    assert saved("run") == left


@pytest.mark.long
def test_a_signal_in_a_jobs_last_epoch_stops_the_sweep(at_step):
    words = ["-m", *small("seed=0,1", "run_dir=sweep", "log.every=5")]
    sweep = os.getpid()

    def signal_the_sweep():
        if not Path("signalled").exists():  # each job counts its steps from 0
            Path("signalled").touch()
            os.kill(sweep, SIGTERM)
            while "Stopping" not in Path("sweep/seed-0/run.log").read_text():
                time.sleep(0.01)

    at_step(STEPS + 1, signal_the_sweep)
    result = cli(*words)
    assert result.status == 143
    assert result.err.endswith("resume=sweep trust=true\n")
    assert not Path("sweep/seed-1").exists()
    assert cli(*words).status == 0
    for seed in (0, 1):
        assert_same_run(f"sweep/seed-{seed}", train(*small(f"seed={seed}", "log.every=5")))
        assert status(f"sweep/seed-{seed}") == "finished"


def test_python_gets_a_keyboard_interrupt_and_its_handlers_back(at_step):
    handlers = [signal.getsignal(number) for number in (SIGINT, SIGTERM, signal.SIGALRM)]
    at_step(5, lambda: signal.raise_signal(SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(*small())
    assert [signal.getsignal(number) for number in (SIGINT, SIGTERM, signal.SIGALRM)] == handlers
    assert signal.getitimer(signal.ITIMER_REAL) == (0, 0)


@pytest.mark.long
def test_the_printed_command_works_as_pasted(at_step):
    folder = "it's a=b, (é) $HOME"
    whole = train(*small())
    at_step(5, lambda: signal.raise_signal(SIGINT))
    command = cli(*small(f"run_dir={folder}")).err.splitlines()[-1]
    assert shlex.split(command)[-2:] == [f"resume={folder}", "trust=true"]
    subprocess.run(command, shell=True, check=True, capture_output=True)
    assert_same_run(folder, whole)


@pytest.mark.long
def test_a_closed_pipe_neither_ends_the_run_nor_changes_its_status():
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*small("run_dir=run"), stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert "Finished" in Path("run/run.log").read_text()


@pytest.mark.parametrize("fault", ["exit", "exit_at_once"])
def test_an_environment_that_calls_exit_fails_its_run(fault):
    result = cli(*small(f"env.kwargs.fault={fault}", "run_dir=run", env="Faulty"))
    assert result.status == 1
    assert "called sys.exit(0)" in result.err
    assert "walks.py" in result.err
    assert status("run") == "failed" if fault == "exit" else not Path("run").exists()


def test_a_segmentation_fault_shows_where_it_happened():
    crashed = signalled("rlrun.cli.main.handling", 1, signal.SIGSEGV, "--version")
    assert crashed.returncode == -signal.SIGSEGV
    assert "helpers.py" in crashed.stderr
