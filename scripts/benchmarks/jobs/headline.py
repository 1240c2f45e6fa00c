"""`rlrun algo=trpo env=swimmer` on five seeds, and how soon `rlrun --help` answers."""

from collections.abc import Iterator
from statistics import median

from benchmarks.measure import RLRUN, Finding, execute, final_return, trained


def run(repeats: int) -> Iterator[Finding]:
    returns = []
    for seed in range(5):
        with trained("algo=trpo", "env=swimmer", f"seed={seed}") as (folder, usage):
            returns.append(final_return(folder))
        yield Finding(f"seed {seed}, whole command", usage.seconds, "s", under=60)
        yield Finding(f"seed {seed}, return", returns[-1])
    yield Finding("seeds that reach 340", sum(value >= 340 for value in returns), at_least=4)
    seconds = median(execute([RLRUN, "--help"]).seconds for _ in range(repeats))
    yield Finding("rlrun --help", seconds, "s", under=1)
