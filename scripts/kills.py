"""Kill a run with SIGKILL at random moments, resume it each time, and compare the result with an
uninterrupted run's. Exits 1 if they differ. KEY=VALUE words change the job, which can have no
schedule: the budget is set only after the last kill, so that the run cannot finish before it.
With --workers, it kills one of the run's workers each time, and the run goes on by itself."""

import argparse
import csv
import multiprocessing
import os
import random
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import psutil
import torch

from rlrun.cli.main import main as rlrun
from rlrun.files import TEMPORARY

JOB = [
    *("algo=ppo", "env=pendulum", "env.max_episode_length=50", "sampler=process"),
    *("sampler.n_envs=4", "sampler.n_workers=2", "batch_size=128", "algo.update_epochs=2"),
    *("checkpoint.every=2", "eval.every=5", "eval.episodes=1", "~tuned"),
    *("fused=true", "algo.lr_schedule=constant"),  # `auto` goes by the first budgets, which differ
]
MOMENTS = ("start-up", "training", "saving")
PATIENCE = 300  # seconds, for anything that should happen

# Each life of the run is a fork of a process that has imported torch, which saves most of the time.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["__main__", "rlrun.run.launch", "rlrun.cli.train"])


class Life:
    """One process of a run, from its start to its end or its killing."""

    def __init__(self, words: list[str], folder: Path) -> None:
        self._log = folder.with_suffix(".log")
        self._process = processes.Process(target=live, args=(words, self._log))
        self._process.start()
        self.started = time.monotonic()

    def wait_for(self, condition: Callable[[], bool], seconds: float = PATIENCE) -> bool:
        deadline = time.monotonic() + seconds
        while not condition():
            if self._process.exitcode is not None:
                sys.exit(f"The run ended by itself:\n{self._log.read_text()}")
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
        return True

    def kill(self) -> None:
        self._process.kill()
        self._process.join()

    def workers(self) -> list[psutil.Process]:
        helpers = psutil.Process(self._process.pid).children()
        family = (worker for helper in helpers for worker in helper.children())
        return [worker for worker in family if worker.status() != psutil.STATUS_ZOMBIE]

    def finish(self) -> None:
        self._process.join()
        if self._process.exitcode:
            sys.exit(f"The run failed:\n{self._log.read_text()}")


def live(words: list[str], log: Path) -> None:
    with log.open("w") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.exit(rlrun(words))


def saved_epoch(run: Path) -> int:
    numbers = (path.name.removeprefix("epoch_") for path in run.glob("checkpoints/epoch_*"))
    return max((int(number) for number in numbers if number.isdecimal()), default=0)


def is_saving(run: Path) -> bool:
    return (run / "checkpoints" / f"saving{TEMPORARY}").exists()


class Killer:
    """Aims at each kind of moment, by how long the run's parts last on this machine just now."""

    def __init__(self, words: list[str], run: Path, rng: random.Random) -> None:
        self._words, self._run, self._rng = words, run, rng
        self._start_up = 1.0  # seconds from launch to the first save
        self.landed: Counter[str] = Counter()

    def strike(self, moment: str) -> None:
        run, uniform = self._run, self._rng.uniform
        before = saved_epoch(run)
        begun = (run / "run.json").exists()
        words = [f"resume={run}", "trust=true"] if begun else [*self._words, f"run_dir={run}"]
        life = Life(words, run)
        try:
            seconds = uniform(0, self._start_up) if moment == "start-up" else PATIENCE
            if has_saved := life.wait_for(lambda: saved_epoch(run) > before, seconds):
                self._start_up = time.monotonic() - life.started
            elif moment != "start-up":
                sys.exit("The run has stopped making progress.")
            if moment != "start-up":
                self._aim(life, moment)
        finally:
            life.kill()
        self.landed[
            "start-up" if not has_saved else "saving" if is_saving(run) else "training"
        ] += 1

    def _aim(self, life: Life, moment: str) -> None:
        """Time one round of training and saving, and then wait for a random part of the next."""
        run, start = self._run, time.monotonic()
        before = saved_epoch(run)
        life.wait_for(lambda: is_saving(run) or saved_epoch(run) > before)
        saving = time.monotonic()
        life.wait_for(lambda: saved_epoch(run) > before)
        end = time.monotonic()
        if moment == "saving":
            life.wait_for(lambda: is_saving(run))
        time.sleep(self._rng.uniform(0, end - (saving if moment == "saving" else start)))


def kill_workers(words: list[str], run: Path, rng: random.Random, kills: int) -> None:
    life = Life([*words, f"run_dir={run}"], run)
    try:
        for count in range(kills + 1):
            before, start = saved_epoch(run), time.monotonic()
            life.wait_for(lambda: saved_epoch(run) > before + 2)  # noqa: B023
            if count < kills:
                time.sleep(rng.uniform(0, min(time.monotonic() - start, 0.1)))
                rng.choice(life.workers()).kill()
    finally:
        life.kill()
    replaced = (run / "run.log").read_text().count("A new one is doing its work again")
    print(f"{replaced} workers were replaced.")
    if replaced != kills:
        sys.exit(f"That should have been {kills}.")


def kill_run(words: list[str], run: Path, rng: random.Random, kills: int) -> None:
    killer = Killer(words, run, rng)
    for count in range(kills):
        killer.strike(MOMENTS[count % len(MOMENTS)])
        print(f"Kill {count + 1}: epoch {saved_epoch(run)} is saved.", flush=True)
    print(", ".join(f"{killer.landed[moment]} kills during {moment}" for moment in MOMENTS) + ".")


def result(run: Path) -> dict[str, object]:
    """Every logged figure that does not depend on the clock, and every weight."""
    found: dict[str, object] = {}
    for name in ("progress.csv", "episodes.csv"):
        with (run / name).open(newline="") as file:
            rows = list(csv.DictReader(file))
        found[name] = [{k: v for k, v in row.items() if not k.startswith("time/")} for row in rows]
    path = run / "checkpoints" / f"epoch_{saved_epoch(run):06d}" / "networks.pt"
    for name, network in torch.load(path, weights_only=True).items():
        found[name] = {key: tensor.numpy().tobytes() for key, tensor in network.items()}
    return found


def main() -> int:
    parser = argparse.ArgumentParser("scripts/test-kills", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--workers", action="store_true", help="kill those, and not the run")
    parser.add_argument("--seed", type=int, default=0, help="for the moments")
    options = parser.parse_intermixed_args()
    job = {word.partition("=")[0]: word for word in [*JOB, *options.words]}
    if job["sampler"] == "sampler=local":
        del job["sampler.n_workers"]
    words = list(job.values())
    with tempfile.TemporaryDirectory() as folder:
        killed, whole = Path(folder, "killed"), Path(folder, "whole")
        kill = kill_workers if options.workers else kill_run
        kill([*words, "n_epochs=1000000"], killed, random.Random(options.seed), options.kills)
        budget = f"n_epochs={saved_epoch(killed) + 3}"
        for run in (killed, whole):
            Life([*words, budget, f"run_dir={run}"], run).finish()
        ours, theirs = result(killed), result(whole)
    if differences := [name for name in theirs if ours[name] != theirs[name]]:
        print(f"DIFFERENT from the uninterrupted run: {', '.join(differences)}.")
    else:
        print(f"With {budget}, the result equals the uninterrupted run's.")
    return int(bool(differences))


if __name__ == "__main__":
    sys.exit(main())
