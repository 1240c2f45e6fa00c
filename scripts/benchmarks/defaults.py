"""Score an algorithm's defaults, with no overlay, on the tasks of varied.py.

    scripts/defaults ppo algo.lr=3e-4    # a candidate, on the searched tasks
    scripts/defaults ppo --report        # the tasks kept back, on fresh seeds
    scripts/defaults ppo --report --sb3  # Stable-Baselines3's defaults, with VecNormalize

Finished runs are remembered by their code and config, so the same command goes on where it stopped.
"""

import argparse
import hashlib
import io
import json
import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np

import rlrun
from benchmarks import varied
from benchmarks.measure import PEER_PYTHON, PEERS, execute
from benchmarks.varied import KEPT_BACK, SEARCHED, TASKS
from rlrun.analysis.report.aggregate import iqm_and_interval
from rlrun.cli.main import main as command
from rlrun.config.compose import Loader
from rlrun.system import usable_cores

STEPS = {"ppo": 200_000, "trpo": 200_000, "sac": 20_000, "dqn": 100_000}
DISCRETE = {"sac": False, "dqn": True}  # for those that take one kind of action
SEARCH_SEEDS, REPORT_SEEDS = [0, 1], [21, 22, 23]
EPISODES = 30


class Trial(NamedTuple):
    algo: str
    task: str
    seed: int
    steps: int
    overrides: list[str] | None  # None for Stable-Baselines3

    @property
    def words(self) -> list[str]:
        names = f"algo={self.algo}", "env=gym", f"env.id={TASKS[self.task].id}"
        return [*names, f"seed={self.seed}", f"total_steps={self.steps}", *(self.overrides or ())]

    def result(self, folder: Path) -> dict[str, float]:
        """The final policy's mean return, and the seconds that it took."""
        peer = self.overrides is None
        config = self if peer else Loader().compose_job(self.words).config
        ours = sorted(Path(rlrun.__file__).parent.rglob("*.py"))
        code = [Path(varied.__file__), *([PEERS / "learn_normalised.py"] if peer else ours)]
        identity = config, [path.read_text("utf-8") for path in code]
        name = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]
        if not (path := folder / f"{name}.json").exists():
            start, value = time.perf_counter(), self._theirs() if peer else self._ours()
            path.write_text(json.dumps({"value": value, "seconds": time.perf_counter() - start}))
        return json.loads(path.read_text())

    def _ours(self) -> float:
        with tempfile.TemporaryDirectory() as run, redirect_stderr(io.StringIO()):
            with redirect_stdout(io.StringIO()):
                rlrun.train(self.words, run_dir=run)
            with redirect_stdout(output := io.StringIO()):
                command(["eval", run, f"--episodes={EPISODES}", "--json", "--trust"])
        return json.loads(output.getvalue())["return_mean"]

    def _theirs(self) -> float:
        arguments = self.algo, TASKS[self.task].id, self.seed, self.steps, EPISODES
        module = "benchmarks.peers.learn_normalised"
        return float(execute([PEER_PYTHON, "-m", module, *map(str, arguments)]).output.split()[-1])


def lines(trials: list[Trial], folder: Path) -> Iterator[str]:
    """One for each task, and then the interquartile mean. There is one run on each core."""
    folder.mkdir(parents=True, exist_ok=True)
    tasks, normalised = dict.fromkeys(trial.task for trial in trials), []
    with ProcessPoolExecutor(len(usable_cores()), multiprocessing.get_context("spawn")) as pool:
        pending = [(trial.task, pool.submit(trial.result, folder)) for trial in trials]
        for task in tasks:
            results = [future.result() for name, future in pending if name == task]
            normalised.append(np.array([TASKS[task].normalised(r["value"]) for r in results]))
            returns = ", ".join(f"{result['value']:.4g}" for result in results)
            seconds = np.mean([result["seconds"] for result in results])
            yield f"{task:18} {normalised[-1].mean():5.2f}  {seconds:4.0f} s  {returns}"
    iqm, interval = iqm_and_interval(normalised)
    yield f"{'IQM':18} {iqm:5.2f}" + ("  ({:.2f} to {:.2f})".format(*interval) if interval else "")


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("scripts/defaults", None, __doc__, formatter_class=formatter)
    parser.add_argument("algo", choices=STEPS)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--report", action="store_true", help="the tasks and seeds kept back")
    parser.add_argument("--sb3", action="store_true", help="train Stable-Baselines3 instead")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, metavar="TASK")
    parser.add_argument("--seeds", nargs="+", type=int, metavar="SEED")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--folder", type=Path, default="runs/defaults", help="default: %(default)s")
    options = parser.parse_intermixed_args()
    if options.sb3 and options.overrides:
        parser.error("--sb3 takes no overrides")

    algo, overrides = options.algo, None if options.sb3 else options.overrides
    trials = [
        Trial(algo, task, seed, options.steps or STEPS[algo], overrides)
        for task in options.tasks or (KEPT_BACK if options.report else SEARCHED)
        if DISCRETE.get(algo) in (None, TASKS[task].discrete)
        for seed in options.seeds or (REPORT_SEEDS if options.report else SEARCH_SEEDS)
    ]
    if not trials:
        parser.error(f"{algo} takes none of those tasks' actions")
    for line in lines(trials, options.folder):
        print(line, flush=True)


if __name__ == "__main__":
    main()
