"""Time and peak memory at ten times the batch, the environments and the epochs.

Time is that of training, for all the steps. Linear growth would make either figure 10.
"""

from collections.abc import Iterator
from functools import partial
from operator import mul
from typing import NamedTuple

from benchmarks.measure import Finding, in_turn, progress, trained
from benchmarks.race import PPO

JOBS = {  # the words, and then the batch, environments and epochs to begin from
    "T": ("experiment=trpo_swimmer", 4000, 8, 5),
    "P": (f"{PPO} env=half_cheetah", 2048, 8, 5),
    "S": ("algo=sac env=half_cheetah algo.warmup_steps=0", 100, 1, 2),
    "LSTM": ("algo=ppo env=cartpole tuned=ppo/plain policy=lstm baseline=shared", 1024, 8, 2),
}
GROWN = {"batch": (10, 1, 1), "environments and batch": (10, 10, 1), "epochs": (1, 1, 10)}
NOISE = 1.2  # between two timings of the same work


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(words: str, batch: int, envs: int, epochs: int) -> Cost:
    size = f"batch_size={batch}", f"sampler.n_envs={envs}", f"n_epochs={epochs}"
    with trained(*words.split(), *size) as (run, usage):
        return Cost(float(progress(run)[-1]["time/elapsed"]), usage.megabytes)


def run(repeats: int) -> Iterator[Finding]:
    for name, (words, *size) in JOBS.items():
        sizes = [size, *(map(mul, size, factors) for factors in GROWN.values())]
        base, *others = in_turn(repeats, *(partial(cost, words, *size) for size in sizes))
        for what, grown in zip(GROWN, others, strict=True):
            time, memory = grown.seconds / base.seconds, grown.megabytes / base.megabytes
            yield Finding(f"{name}, {what}: time", time, "x", under=10 * NOISE)
            yield Finding("  memory", memory, "x", under=1.05 if what == "epochs" else 10)
