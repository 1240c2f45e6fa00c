"""`rlrun algo=trpo env=swimmer` on five seeds, and how soon `rlrun --help` answers."""

import json
from collections.abc import Iterator
from statistics import median

from benchmarks.measure import RLRUN, Finding, execute, trained


def run(repeats: int) -> Iterator[Finding]:
    returns = []
    for seed in range(5):
        with trained("algo=trpo", "env=swimmer", f"seed={seed}") as (folder, usage):
            result = execute([RLRUN, "eval", str(folder), "--episodes=20", "--json"])
        returns.append(json.loads(result.output)["return_mean"])
        yield Finding(f"seed {seed}, whole command", usage.seconds, "s", under=60)
        yield Finding(f"seed {seed}, return", returns[-1])
    yield Finding("seeds that reach 340", sum(value >= 340 for value in returns), at_least=4)
    seconds = median(execute([RLRUN, "--help"]).seconds for _ in range(repeats))
    yield Finding("rlrun --help", seconds, "s", under=1)
