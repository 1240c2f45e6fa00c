"""Timing rlrun and its peers, each in a process of its own."""

import csv
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

RLRUN = str(Path(sys.executable).with_name("rlrun"))
PEERS = Path(__file__).with_name("peers")
PEER_PYTHON = str(Path(__file__).parents[2] / ".venv-peers/bin/python")

Figures = TypeVar("Figures", bound=NamedTuple)


@dataclass(frozen=True)
class Finding:
    what: str
    value: float
    unit: str = ""
    at_least: float = -math.inf
    under: float = math.inf

    @property
    def met(self) -> bool:
        return self.at_least <= self.value < self.under

    @property
    def measured(self) -> str:
        return f"{self.value:,.{0 if abs(self.value) >= 100 else 2}f} {self.unit}"

    @property
    def verdict(self) -> str:
        bounds = {"at least": self.at_least, "under": self.under}
        stated = [f"{word} {bound:,g}" for word, bound in bounds.items() if math.isfinite(bound)]
        return ", ".join(stated) + ("" if self.met else ": MISSED")


class Usage(NamedTuple):
    output: str
    seconds: float  # from launch to exit
    megabytes: float  # peak resident memory, of the largest process


class Training(NamedTuple):
    rate: float  # steps per second, with start-up left out
    start_up: float  # seconds spent on anything else
    megabytes: float


def execute(command: Sequence[str], cwd: str | None = None) -> Usage:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output}")
    kilobyte = 1 if sys.platform == "darwin" else 1024
    return Usage(output, time.perf_counter() - start, usage.ru_maxrss * kilobyte / 1e6)


@contextmanager
def trained(*words: str, prefix: Sequence[str] = ()) -> Iterator[tuple[Path, Usage]]:
    """A finished run, in a folder that goes away afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder), execute([*prefix, RLRUN, *words, f"run_dir={folder}"])


def progress(run: Path) -> list[dict[str, str]]:
    with (run / "progress.csv").open() as file:
        return list(csv.DictReader(file))


def final_return(run: Path) -> float:
    """The last policy's mean over 20 episodes, with its likeliest actions."""
    result = execute([RLRUN, "eval", str(run), "--episodes=20", "--json"])
    return json.loads(result.output)["return_mean"]


def time_rlrun(*words: str, warm_steps: int, prefix: Sequence[str] = ()) -> Training:
    """The epochs that take the first `warm_steps` count as start-up."""
    with trained(*words, prefix=prefix) as (run, usage):
        first, *_, last = (row for row in progress(run) if int(row["steps"]) >= warm_steps)
    steps, seconds = (float(last[key]) - float(first[key]) for key in ("steps", "time/elapsed"))
    return training_of(steps, seconds, usage)


def time_peer(*arguments: str) -> Training:
    """They are those of peers/train.py."""
    script = "train_rltools.py" if "rltools" in arguments else "train.py"
    with tempfile.TemporaryDirectory() as folder:
        usage = execute([PEER_PYTHON, str(PEERS / script), *arguments], cwd=folder)
    result = json.loads(usage.output.splitlines()[-1])
    return training_of(result["steps"], result["seconds"], usage)


def training_of(steps: float, seconds: float, usage: Usage) -> Training:
    return Training(steps / seconds, usage.seconds - seconds, usage.megabytes)


def in_turn(repeats: int, *contenders: Callable[[], Figures]) -> list[Figures]:
    """Each one's medians. They take turns, so that a slow spell of the machine hits them alike."""
    rounds = [[contender() for contender in contenders] for _ in range(repeats)]
    return [
        runs[0]._make(map(median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)
    ]
