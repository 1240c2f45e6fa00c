"""However a run ends, nothing is left."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.sampling.support import (
    ENDINGS,
    SMALL,
    alive,
    assert_nothing_outlives,
    running,
    troubled_pid,
    wait_until,
)
from tests.support import ROOT, assert_same_run, train
from tests.toys import toy


@pytest.mark.long
@pytest.mark.parametrize("ending", ENDINGS)
def test_no_worker_outlives_the_run(ending):
    assert_nothing_outlives(ending, "sampler=process")


@pytest.mark.long
@pytest.mark.usefixtures("quick_start")
def test_the_run_survives_the_loss_of_the_process_that_starts_workers():
    job = [*SMALL, "sampler=process", "sampler.n_workers=2"]
    with running(*job, *toy("Troubled", trouble="wait", at=50), "run_dir=run") as process:
        troubled_pid()
        (helper,) = psutil.Process(process.pid).children()
        workers = helper.children()
        helper.kill()
        assert process.wait(120) == 0
        wait_until(lambda: not alive(workers), seconds=10)
        assert "lost with the process that started it" in process.stderr.read()
    assert_same_run(Path("run"), train(*job, *toy("Walk")))


@pytest.mark.slow
def test_a_run_killed_at_random_moments_equals_an_uninterrupted_one():
    command = [sys.executable, ROOT / "scripts/kills.py", "--kills=6"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Kill 6" in result.stdout and "equals the uninterrupted run's" in result.stdout
