"""Shared by the samplers' tests."""

import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from tests.support import start
from tests.toys import toy

SMALL = ["algo=ppo", "algo.update_epochs=1", "batch_size=80", "sampler.n_envs=4", "n_epochs=4"]


def assert_same_batch(batch, other):
    """In every step that counts."""
    assert np.array_equal(batch.valid, other.valid)
    ours, theirs = (vars(b.map(lambda array: array[batch.valid])) for b in (batch, other))
    np.testing.assert_equal(ours, theirs)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def troubled_pid(number=0):
    """Waits for a `Troubled` environment to meet its trouble."""
    path = Path(f"trouble-{number}")
    wait_until(path.is_symlink)
    return int(path.readlink().name)


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found


@contextmanager
def running(*words, **options):
    """The command, leading a process group as it does in a terminal."""
    with start(*words, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


ENDINGS = {"end": 0, "error": 1, "SIGINT": 130, "SIGTERM": 143, "SIGKILL": -9}


def assert_nothing_outlives(ending, *words):
    """Ends a run with a worker in mid-step. Returns what it printed."""
    trouble = "hang" if ending == "SIGKILL" else "wait"
    env = toy("Troubled", trouble=trouble, at=50)
    with running(*SMALL, *env, *words, "sampler.n_workers=2", "run_dir=run") as process:
        worker = troubled_pid()
        if ending == "SIGKILL":
            wait_until(lambda: list(Path().glob("child-*")))
        family = psutil.Process(process.pid).children(recursive=True)
        assert worker in [member.pid for member in family]
        if ending == "error":
            Path("run/checkpoints").write_text("in the way")
        elif ending != "end":
            os.killpg(process.pid, getattr(signal, ending))
        if ending in ("SIGINT", "SIGTERM"):
            wait_until(lambda: "Stopping" in Path("run/run.log").read_text())
        Path("go").touch()
        status = process.wait(120)
        with suppress(AssertionError):
            wait_until(lambda: not alive(family), seconds=10)
        left = {member: member.cmdline() for member in alive(family)}
        for member in left:
            member.kill()
        assert not list(left.values())
        printed = "".join(process.communicate())
    assert status == ENDINGS[ending], printed
    assert "Traceback" not in printed and "Warning" not in printed
    if ending in ("SIGINT", "SIGTERM"):
        assert Path("run/checkpoints/epoch_000002").is_dir()
    return printed
