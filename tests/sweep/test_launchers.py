"""Hydra's real launchers and its Optuna sweeper."""

import ipaddress
import json
import os
import signal
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support import assert_same_run, cli, column, start, table, train

# A local file that reads a relative path. While `hold` exists it dawdles, and says where it runs.
ENV = """
import os, subprocess, time
from pathlib import Path
from gymnasium.envs.classic_control import CartPoleEnv

class Pole(CartPoleEnv):
    simulator = None

    def __init__(self):
        super().__init__()
        self.gravity = float(Path("gravity").read_text())

    def step(self, action):
        if Path("hold").exists():
            Pole.simulator = Pole.simulator or subprocess.Popen(["sleep", "600"])
            assert Pole.simulator.poll() is None
            Path(f"pid-{os.getpid()}").touch()
            time.sleep(0.04)
        return super().step(action)
"""
SIZE = ["~tuned", "batch_size=24", "sampler.n_envs=2"]
WORDS = ["algo=vpg", "env=gym", "env.id=pole.py:Pole", *SIZE, "n_epochs=80", "log.every=2"]


@pytest.fixture(autouse=True)
def own_environment(in_an_empty_folder):
    Path("pole.py").write_text(ENV)
    Path("gravity").write_text("5")


def wait_for(condition, process=None):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, Path("output").read_text()
        time.sleep(0.05)


def status(run):
    return json.loads(Path(run, "run.json").read_text())["status"]


def stepping(process):
    children = psutil.Process(process.pid).children(recursive=True)
    return [child for child in children if Path(f"pid-{child.pid}").exists()]


def has_begun(run):
    return Path(run, "progress.csv").exists() and len(table(run)) > 0


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def held(*words):
    """A sweep whose jobs are slow until the file `hold` is removed."""
    Path("hold").touch()
    with (
        Path("output").open("w") as output,
        start("-m", *WORDS, "run_dir=S", *words, stdout=output, stderr=output) as process,
    ):
        try:
            yield process
        finally:
            Path("hold").unlink(missing_ok=True)
            process.terminate()


@pytest.mark.slow
def test_joblib_jobs_share_the_cores_save_when_the_sweep_ends_and_equal_standalone_runs():
    for number in (signal.SIGTERM, signal.SIGKILL):
        jobs = ["S/seed-0", "S/seed-1"]
        with held("seed=0,1,2", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2") as process:
            running = lambda run: has_begun(run) and status(run) == "running"  # noqa: E731
            wait_for(lambda: all(map(running, jobs)), process)  # noqa: B023
            wait_for(lambda: len(stepping(process)) == 2, process)
            children = psutil.Process(process.pid).children(recursive=True)
            shares = [job.cpu_affinity() for job in stepping(process)]
            process.send_signal(number)
            assert process.wait() in (143, -9)
            wait_for(lambda: not any(map(is_alive, children)))  # noqa: B023
        assert [status(run) for run in jobs] == ["stopped", "stopped"]
        assert not Path("S/seed-2").exists()
        assert len(shares) == 2
        assert set(shares[0]).isdisjoint(shares[1]) or len(os.sched_getaffinity(0)) == 1
    assert (
        cli("resume=S", "trust=true", "hydra/launcher=joblib", "hydra.launcher.n_jobs=1").status
        == 0
    )
    assert_same_run("S/seed-1", train(*WORDS, "seed=1"))


@pytest.mark.slow
def test_a_job_that_submitit_requeues_saves_and_continues():
    with held("seed=choice(3)", "hydra/launcher=submitit_local") as process:
        wait_for(lambda: has_begun("S/seed-3"), process)
        (job,) = stepping(process)
        resumes = lambda: Path("S/seed-3/run.log").read_text().count("Resuming from S")  # noqa: E731
        job.send_signal(signal.SIGTERM)  # as Slurm does ahead of a pre-emption
        wait_for(lambda: resumes() == 1, process)
        for member in (job.parent(), job, *job.children()):  # Slurm's notice goes to them all
            member.send_signal(signal.SIGUSR2)
        wait_for(lambda: resumes() == 2, process)
        assert not is_alive(job)
        assert Path("S/seed-3/run.log").read_text().count("Stopped.") == 2
        Path("hold").unlink()
        assert process.wait() == 0, Path("output").read_text()
    assert_same_run("S/seed-3", train(*WORDS, "seed=3"))


@pytest.mark.long
def test_the_example_search_finds_its_best_job_and_replays_when_resumed():
    words = ["--config-name", "ppo_search", "env=cartpole", *SIZE, "n_epochs=3", "run_dir=S"]
    train(*words, "objective=entropy", "hydra.sweeper.n_trials=2")
    result = cli("resume=S", "hydra.sweeper.n_trials=4")
    assert (result.status, result.out.count("Skipping")) == (0, 2), result.err
    scores = {run.parent: column(run.parent, "entropy")[-1] for run in Path("S").glob("*/run.json")}
    assert len(set(scores.values())) == 4
    best = yaml.safe_load(Path("S/optimization_results.yaml").read_text())
    assert best["best_value"] == max(scores.values())
    config = yaml.safe_load((max(scores, key=scores.get) / "config.yaml").read_text())
    assert best["best_params"]["algo.lr"] == config["algo"]["lr"]


@pytest.mark.long
def test_a_search_goes_on_after_a_failure_and_names_an_objective_that_nobody_logs():
    words = ["-m", *WORDS, "n_epochs=2", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=6"]
    result = cli(*words, "algo.lr=1e6,0.01", "hydra.sweeper.n_jobs=1", "run_dir=S")
    assert result.status == 1
    assert "1 of 2 jobs failed" in result.err
    assert "lr-0.01" in result.out.partition("S/lr-1000000.0")[2].partition("\njob ")[0]
    assert "algo.lr: 0.01" in Path("S/optimization_results.yaml").read_text()
    result = cli(*words, "seed=choice(0)", "hydra.sweeper.n_trials=1", "objective=entrop")
    assert result.status == 1
    assert "Did you mean objective=entropy?" in result.err


@pytest.mark.ray
def test_the_ray_launcher_keeps_to_loopback_and_equals_standalone_runs():
    with held("seed=0,1", "hydra/launcher=ray", "+hydra.launcher.ray.init.num_cpus=2") as process:
        wait_for(lambda: has_begun("S/seed-0") and has_begun("S/seed-1"), process)
        children = psutil.Process(process.pid).children(recursive=True)
        homes, listening = set(), set()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                if child.name() in ("raylet", "gcs_server"):
                    homes.add(child.environ()["HOME"])
                listening |= {c.laddr.ip for c in child.net_connections() if c.status == "LISTEN"}
        (home,) = homes
        assert Path(home, "ray_bootstrap_config.yaml").exists()  # or Ray asks the clouds
        assert listening
        assert all(ipaddress.ip_address(ip.removeprefix("::ffff:")).is_loopback for ip in listening)
        Path("hold").unlink()
        assert process.wait() == 0, Path("output").read_text()
    wait_for(lambda: not any(map(is_alive, children)))
    assert not Path(home).exists()
    assert_same_run("S/seed-1", train(*WORDS, "seed=1"))


# Writes what it finds in its process to a new file in the home folder.
TELLING = """
import os
from pathlib import Path
from pole import Pole

class Telling(Pole):
    def step(self, action):
        if Path("S/seed-0/run.json").exists():
            Path("~/told").expanduser().write_text(os.environ.get("CUDA_VISIBLE_DEVICES", "all"))
        return super().step(action)
"""


def told(*words, **variables):
    Path("telling.py").write_text(TELLING)
    Path("home").mkdir()
    variables = os.environ | {"HOME": str(Path("home").resolve())} | variables
    words = [*WORDS, "env.id=telling.py:Telling", "n_epochs=1", *words]
    with start("-m", *words, "seed=choice(0)", "run_dir=S", env=variables) as process:
        _, err = process.communicate()
    assert process.returncode == 0, err
    return Path("home/told").read_text()


@pytest.mark.long
def test_submitit_local_shows_its_jobs_the_gpus_of_the_sweep():
    assert told("hydra/launcher=submitit_local", CUDA_VISIBLE_DEVICES="2,3") == "2,3"


@pytest.mark.ray
def test_a_job_on_a_private_ray_may_reserve_a_gpu_and_has_the_real_home():
    gpus = [f"+hydra.launcher.ray.{part}.num_gpus=1" for part in ("init", "remote")]
    assert told("hydra/launcher=ray", *gpus, CUDA_VISIBLE_DEVICES="2,3") == "2"


@pytest.mark.ray
def test_a_worker_on_a_private_ray_has_the_real_home():
    assert told("sampler=ray", "sampler.n_workers=1", CUDA_VISIBLE_DEVICES="2,3") == "2,3"
