"""Train with nothing typed but the names and the seed, and print each table as Markdown.

The same command again goes on where it stopped. It exits 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import inf
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.measure import PEER_PYTHON, PEERS, RLRUN, execute, final_return, progress

SEEDS = (31, 32, 33, 34, 35)  # tune on others
MUJOCO = ("swimmer", "hopper", "half_cheetah", "walker2d", "ant")
PUBLISHED = {"trpo": (359, 3372, 4471, 4502, 3554), "ppo": (282, 2609, 5819, 3589, 3258)}
WORST_SHARE = 0.7  # of a published score, that every seed must reach
# Gymnasium's reward thresholds. It has none for Pendulum.
SOLVED = {"cartpole": 475, "acrobot": -100, "mountain_car": -110, "pendulum": -200}
OFF_POLICY_STEPS = 50_000


class Score(NamedTuple):
    value: float
    seconds: float  # of training


class Row(NamedTuple):
    task: str
    learner: str
    scores: list[Score]  # one for each seed
    reference: float | None = None  # for the mean to reach
    least: float = -inf  # for each seed

    @property
    def mean(self) -> float:
        return fmean(score.value for score in self.scores)

    @property
    def missed(self) -> bool:
        worst = min(score.value for score in self.scores)
        return self.reference is not None and (self.mean < self.reference or worst < self.least)

    def cells(self) -> list[str]:
        reference = "" if self.reference is None else f"{self.reference:,.0f}"
        return [
            *(self.task, self.learner, ", ".join(f"{score.value:,.0f}" for score in self.scores)),
            f"{self.mean:,.0f}",
            reference + ", **missed**" * self.missed,
            ", ".join(f"{score.seconds:.0f}" for score in self.scores),
        ]


def mujoco(folder: Path) -> Iterator[Row]:
    sweep(folder, list(PUBLISHED), MUJOCO)
    for algo, references in PUBLISHED.items():
        for env, reference in zip(MUJOCO, references, strict=True):
            yield Row(env, algo, ours(folder, f"{algo}_{env}"), reference, WORST_SHARE * reference)


def classic(folder: Path) -> Iterator[Row]:
    sweep(folder, list(PUBLISHED), list(SOLVED))
    for algo in PUBLISHED:
        for env, reference in SOLVED.items():
            yield Row(env, algo, ours(folder, f"{algo}_{env}"), reference)


def off_policy(folder: Path) -> Iterator[Row]:
    budget = f"total_steps={OFF_POLICY_STEPS}"  # too few episodes for a mean of the last 100
    sweep(folder, ["sac", "td3"], ["half_cheetah"], budget, metric="return_mean")
    jobs = [(algo, seed) for algo in ("sac", "td3") for seed in SEEDS]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        theirs = dict(zip(jobs, pool.map(lambda job: peer(folder, *job), jobs), strict=True))
    for algo in ("sac", "td3"):
        rival = Row("half_cheetah", f"SB3's {algo}", [theirs[algo, seed] for seed in SEEDS])
        yield Row("half_cheetah", algo, ours(folder, algo), rival.mean)
        yield rival


def sweep(
    folder: Path,
    algos: Sequence[str],
    envs: Sequence[str],
    *words: str,
    metric: str = "return_recent",
) -> None:
    """One job on each core. The curves go beside the folder."""
    grid = {"algo": algos, "env": envs, "seed": SEEDS}
    words += tuple(f"{key}={','.join(map(str, values))}" for key, values in grid.items())
    train = ["-m", *words, "hydra/launcher=joblib", f"run_dir={folder}"]
    draw = ["report", folder, "--metric", metric, "--out", folder.with_suffix(".png")]
    for command in (train, draw):
        if status := subprocess.call([RLRUN, *command], stdout=sys.stderr):
            sys.exit(status)


def ours(folder: Path, name: str) -> list[Score]:
    runs = [folder / f"{name}_seed-{seed}" for seed in SEEDS]
    return [Score(final_return(run), float(progress(run)[-1]["time/elapsed"])) for run in runs]


def peer(folder: Path, algo: str, seed: int) -> Score:
    result = folder / f"sb3_{algo}_seed-{seed}.json"
    if not result.exists():
        print(f"Training SB3's {algo} with seed {seed}...", file=sys.stderr)
        command = [PEER_PYTHON, str(PEERS / "learn.py"), algo, str(seed), str(OFF_POLICY_STEPS)]
        result.write_text(execute(command).output.splitlines()[-1])
    return Score(**json.loads(result.read_text()))


def main() -> int:
    tables = {table.__name__: table for table in (mujoco, classic, off_policy)}
    parser = argparse.ArgumentParser("scripts/scores", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(tables))
    parser.add_argument("--folder", type=Path, default="runs/scores", help="default: %(default)s")
    options = parser.parse_args()
    if unknown := set(options.names) - set(tables):
        parser.error(f"there is no {unknown.pop()}; choose from {', '.join(tables)}")

    missed = False
    for name in options.names or tables:
        table = Table("Task", "Learner", "Seeds", "Mean", "Reference", "Seconds", box=box.MARKDOWN)
        for row in tables[name](options.folder / name):
            table.add_row(*row.cells())
            missed |= row.missed
        Console(width=120, markup=False).print(table)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
