"""Each job of a sweep has a process of its own."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.run.helpers import small
from tests.support import COMMAND, assert_same_run, cli, column, refused, start, train
from tests.sweep.test_launchers import is_alive, wait_for

ENV = """
import atexit, ctypes, os, signal, subprocess, time
from gymnasium.envs.classic_control import CartPoleEnv

ENDS = {
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(0),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "term": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "abort": os.abort,
}
notes = open("notes", "a")  # and never closed
atexit.register(lambda: notes.write("left\\n"))

class Brittle(CartPoleEnv):
    steps = 0  # of every instance

    def __init__(self, end="never"):
        super().__init__()
        self.end = end
        if end == "at_once":
            ENDS["segfault"]()

    def step(self, action):
        Brittle.steps += 1
        if Brittle.steps == 120 and self.end in ENDS:
            ENDS[self.end]()
        observation, _, *rest = super().step(action)
        return observation, float(Brittle.steps), *rest

class Slow(CartPoleEnv):
    simulator = None

    def step(self, action):
        Slow.simulator = Slow.simulator or subprocess.Popen(["sleep", "600"])
        time.sleep(0.01)
        return super().step(action)
"""
WORDS = small("env=gym", "env.id=brittle.py:Brittle", "checkpoint.every=1", algo="vpg")
SLOW = ["-m", *WORDS, "env.id=brittle.py:Slow", "n_epochs=9999", "seed=0,1", "run_dir=S"]


@pytest.fixture(autouse=True)
def own_environment(in_an_empty_folder):
    Path("brittle.py").write_text(ENV)


def record(run):
    return json.loads(Path(run, "run.json").read_text())


@pytest.mark.long
def test_a_job_that_ends_its_process_has_failed_and_the_others_run():
    causes = {"at_once": "signal 11", "segfault": "signal 11", "exit": "status 0"}
    causes |= {"kill": "signal 9", "term": "signal 15", "abort": "signal 6"}
    result = cli("-m", *WORDS, f"env.kwargs.end={','.join(causes)},never", "run_dir=S")
    assert result.status == 1
    assert "6 of 7 jobs failed" in result.err
    for end, cause in causes.items():
        assert record(f"S/end-{end}")["status"] == "failed"
        assert cause in record(f"S/end-{end}")["error"]
    assert column("S/end-never", "epoch") == [1, 2]

    result = cli("resume=S", "trust=true", "env.kwargs.end=at_once,later")
    assert (result.status, record("S/end-later")["status"]) == (1, "finished")
    Path("brittle.py").write_text(ENV.replace('== "at_once"', "is None"))
    assert cli("resume=S", "trust=true", "env.kwargs.end=choice(at_once)").status == 0


@pytest.mark.long
def test_a_file_that_ends_the_process_as_it_is_imported_fails_its_own_job():
    Path("bomb.py").write_text("import os; os._exit(0)")
    result = cli("-m", *WORDS, "env.id=bomb.py:Env,brittle.py:Brittle", "run_dir=S")
    assert result.status == 1
    statuses = [record(run)["status"] for run in sorted(Path("S").glob("id-*"))]
    assert statuses == ["failed", "finished"]


@pytest.mark.long
def test_nothing_that_a_job_changes_reaches_the_next_and_nothing_that_it_writes_is_lost():
    folder = train("-m", *WORDS, "seed=0,1")
    assert Path("notes").read_text() == "left\n" * 4  # each is checked, and then run
    assert_same_run(folder / "seed-1", train(*WORDS, "seed=1"))


def assert_a_crash_stays_in_its_job(*words):
    ends = "env.kwargs.end=at_once,segfault,never"
    with start("-m", *WORDS, ends, "run_dir=S", *words) as process:
        _, err = process.communicate()
    assert process.returncode == 1
    assert "2 of 3 jobs failed" in err
    statuses = [record(f"S/end-{end}")["status"] for end in ("at_once", "segfault", "never")]
    assert statuses == ["failed", "failed", "finished"]


@pytest.mark.long
@pytest.mark.parametrize(
    "words",
    [
        "hydra/launcher=joblib hydra.launcher.n_jobs=2",
        pytest.param("hydra/launcher=submitit_local", marks=pytest.mark.slow),
        "hydra/sweeper=optuna hydra/sweeper/sampler=random hydra.sweeper.n_trials=8",
    ],
)
def test_a_crash_stays_in_its_job_under_each_plugin(words):
    assert_a_crash_stays_in_its_job(*words.split())


@pytest.mark.ray
def test_a_crash_stays_in_its_job_under_ray():
    assert_a_crash_stays_in_its_job("hydra/launcher=ray")


@pytest.mark.long
@pytest.mark.parametrize("forks", [True, False])
def test_a_script_that_has_used_threads_may_sweep_over_its_own_environment(forks):
    words = ["-m", *WORDS, "env.id=Mine-v0", "threads=2", "policy.hidden_sizes=[512,512]"]
    Path("script.py").write_text(f"""
import sys, gymnasium as gym, rlrun, torch
from gymnasium.envs.classic_control import CartPoleEnv

class Mine(CartPoleEnv):
    pass

gym.register("Mine-v0", "__main__:Mine")
torch.set_num_threads(2)
torch.ones(999, 999).exp() @ torch.ones(999, 999)
if not {forks}:
    sys.modules["jax"] = None
rlrun.train({words} + ["seed=choice(0)", "run_dir=S"])
print("once")
""")
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, timeout=600)
    assert (done.returncode, done.stdout.count(b"once")) == (0, 1), done.stderr
    assert column("S/seed-0", "epoch") == [1, 2]


@pytest.mark.long
def test_on_a_terminal_the_job_has_the_live_display_and_ctrl_c_lets_it_save():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(COMMAND[0], [*COMMAND, *SLOW], os.environ | {"TERM": "xterm", "PYTHONUTF8": "1"})
    screen = b""
    while b"epoch 1" not in screen:
        screen += os.read(terminal, 4096)
    family = psutil.Process(pid).children(recursive=True)
    os.write(terminal, b"\x03")
    while b"whole sweep" not in screen:
        screen += os.read(terminal, 4096)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 130
    assert "│".encode() in screen
    assert b"no finished epoch lost" in screen
    assert record("S/seed-0")["status"] == "stopped"
    assert not Path("S/seed-1").exists()
    wait_for(lambda: not any(map(is_alive, family)))


@pytest.mark.long
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_sweep(number):
    with start(*SLOW) as process:
        wait_for(lambda: Path("S/seed-0/checkpoints").exists())
        family = psutil.Process(process.pid).children(recursive=True)
        names = [child.name() for child in family]
        process.send_signal(number)
        process.communicate()
    assert "sleep" in names
    assert process.returncode == (143 if number == signal.SIGTERM else -9)
    wait_for(lambda: not any(map(is_alive, family)))
    assert not Path("S/seed-1").exists()


@pytest.mark.long
@pytest.mark.parametrize(
    "need", ["device=cuda", "batch_size=3_000_000_000_000", "algo.buffer_size=1_000_000_000_000"]
)
def test_jobs_for_slurm_are_not_held_to_the_machine_that_submits_them(need, monkeypatch):
    Path("sbatch").write_text("#!/bin/sh\necho 'The queue is closed.' >&2; exit 1")
    Path("sbatch").chmod(0o755)
    Path("srun").symlink_to("sbatch")
    monkeypatch.setenv("PATH", f"{Path.cwd()}{os.pathsep}{os.environ['PATH']}")
    words = ["-m", "algo=sac", "env=pendulum", "seed=choice(0)", need]
    slurm = "hydra/launcher=submitit_slurm"
    assert "The queue is closed" in cli(*words, slurm).err
    if need != "device=cuda":
        assert "this machine has" in refused(*words)
    else:
        assert "algo.discount" in refused(*words, slurm, "algo.discount=7")
