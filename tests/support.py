"""Running rlrun as its users do, and reading what it leaves."""

import csv
import io
import json
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest
import torch

import rlrun
from rlrun.cli.main import main
from rlrun.compile import Compiler, compiling
from rlrun.compile.cache import find_compiler
from rlrun.config.compose import Loader
from rlrun.envs.mujoco.task import mujoco_version
from rlrun.run.build import assemble, try_environment
from rlrun.run.job import Job

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "rlrun"]
# For a run that is over in a moment. Later words override these.
TINY = ["n_epochs=2", "batch_size=96", "sampler.n_envs=3"]

needs_batch = pytest.mark.skipif(mujoco_version() < (3, 17), reason="MuJoCo has no batch module")


class Result(NamedTuple):
    status: int
    out: str
    err: str


def cli(*words):
    """The command, in this process."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = main(list(map(str, words)))
    return Result(status, out.getvalue(), err.getvalue())


def start(*words, **options):
    """The command, in a process of its own."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*COMMAND, *map(str, words)], **pipes | options)


def train(*words):
    """Returns the run's folder."""
    return rlrun.train(words).resolve()


def composed(*words):
    """The config that a run of these overrides would have."""
    loader = Loader()
    return Job.composed(
        loader.resolve(loader.compose("config", list(words), sweep=False)), []
    ).config


@contextmanager
def assembled(*words, tried=False):
    """The algorithm, sampler and environment factory of a run that has not begun."""
    with assemble(composed(*words)) as loop:
        if tried:
            try_environment(loop, None)
        compiler = Compiler(
            required=True,
            native=find_compiler() is not None,
            pads=bool(loop.settings.batch_episodes),
        )
        with compiling(compiler if loop.settings.fused is True else None):
            yield loop.algorithm, loop.sampler, loop.env


def choices(group):
    return sorted(path.stem for path in (ROOT / "configs" / group).glob("[!_]*.yaml"))


def one_agents_algorithms():
    """MAPPO is held to the same contract in tests/envs/games."""
    return [name for name in choices("algo") if name != "mappo"]


def thinned(cases):
    """CI has time for half of a large matrix, and the rest is marked slow."""
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=[pytest.mark.slow] * (i % 2),
        )
        for i, case in enumerate(cases)
    ]


def refused(*words):
    """The message of a command that must end as bad input, with nothing written."""
    before = files(Path.cwd())
    result = cli(*words)
    assert result.status == 2, result
    assert "Traceback" not in result.err
    assert files(Path.cwd()) == before
    return result.err


def files(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def evaluate(run, *flags):
    result = cli("eval", run, "--json", "--trust", *flags)
    assert result.status == 0, result.err
    return json.loads(result.out)


def score(*words, episodes=20):
    """Train, and return the evaluation of the final policy."""
    run = train(*words)
    result = evaluate(run, f"--episodes={episodes}")
    print(f"SCORE {' '.join(words)}: {result}")
    return result


def table(run, name="progress.csv"):
    """The rows, without the columns that depend on the clock."""
    with (Path(run) / name).open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [{key: cell for key, cell in row.items() if not key.startswith("time/")} for row in rows]


def column(run, name):
    return [float(row[name]) for row in table(run) if row[name]]


def checkpoints(run):
    return sorted(Path(run).glob("checkpoints/epoch_*"))


def weights(run):
    """Every tensor of every network in the last checkpoint, as bytes."""
    networks = torch.load(checkpoints(run)[-1] / "networks.pt", weights_only=True)
    return {
        f"{name}.{key}": tensor.numpy().tobytes()
        for name, network in networks.items()
        for key, tensor in network.items()
    }


def assert_same_run(run, other):
    assert table(run) == table(other)
    assert table(run, "episodes.csv") == table(other, "episodes.csv")
    assert weights(run) == weights(other)


def assert_resumes_exactly(*words, stop=2, end=4):
    """Going on from a checkpoint in the middle of a run gives that same run. Returns it."""
    whole = train(*words, f"n_epochs={end}", "checkpoint.every=1", "checkpoint.keep=all")
    fork = whole.with_name(f"{whole.name}-resumed")
    result = cli(f"resume={checkpoints(whole)[stop - 1]}", f"run_dir={fork}", "trust=true")
    assert result.status == 0, result.err
    assert "resume exactly" not in result.err
    assert_same_run(fork, whole)
    return whole
