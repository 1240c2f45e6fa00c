"""A sweep of PPO on CartPole, 8 seeds of 100,000 steps: two joblib jobs at a time against one."""

from collections.abc import Iterator
from statistics import median

from benchmarks.measure import Finding, trained

SWEEP = [
    "-m",
    "algo=ppo",
    "env=cartpole",
    "total_steps=1e5",
    "seed=range(8)",
    "hydra/launcher=joblib",
]


def _seconds(at_once: int) -> float:
    """From launch to exit, so that starting the workers counts."""
    with trained(*SWEEP, f"hydra.launcher.n_jobs={at_once}") as (_, usage):
        return usage.seconds


def run(repeats: int) -> Iterator[Finding]:
    rounds = [(_seconds(1), _seconds(2)) for _ in range(repeats)]
    one, two = map(median, zip(*rounds, strict=True))
    yield Finding("one job at a time", one, "s")
    yield Finding("two at a time", two, "s")
    yield Finding("speed ratio", one / two, "x", at_least=1.6)
