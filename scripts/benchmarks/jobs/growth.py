"""Time and peak memory at ten times the batch, the environments and the epochs.

Time is that of training, for all the steps. Linear growth would make either figure 10.
"""

from collections.abc import Iterator

from benchmarks.measure import Finding, Usage, progress, trained
from benchmarks.race import PPO

JOBS = {  # the words, and then the batch, environments and epochs to begin from
    "T": ("experiment=trpo_swimmer", 4000, 8, 5),
    "P": (f"{PPO} env=half_cheetah", 2048, 8, 5),
    "S": ("algo=sac env=half_cheetah algo.warmup_steps=0", 100, 1, 2),
    "LSTM": ("algo=ppo env=cartpole ~tuned policy=lstm baseline=shared", 1024, 8, 2),
}
GROWN = {"batch": (10, 1, 1), "environments and batch": (10, 10, 1), "epochs": (1, 1, 10)}
NOISE = 1.2  # between two timings of the same work


def cost(words: str, batch: int, envs: int, epochs: int) -> Usage:
    size = f"batch_size={batch}", f"sampler.n_envs={envs}", f"n_epochs={epochs}"
    with trained(*words.split(), *size) as (run, usage):
        return usage._replace(seconds=float(progress(run)[-1]["time/elapsed"]))


def run(repeats: int) -> Iterator[Finding]:
    for name, (words, *size) in JOBS.items():
        base = sorted((cost(words, *size) for _ in range(repeats)), key=lambda usage: usage.seconds)
        base = base[repeats // 2]
        for what, factors in GROWN.items():
            grown = cost(words, *(n * factor for n, factor in zip(size, factors, strict=True)))
            time, memory = grown.seconds / base.seconds, grown.megabytes / base.megabytes
            yield Finding(f"{name}, {what}: time", time, "x", under=10 * NOISE)
            yield Finding("  memory", memory, "x", under=1.05 if what == "epochs" else 10)
