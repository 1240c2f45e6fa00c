"""PPO with rsl_rl's usual settings, on a NumPy simulator of 4,096 copies."""

import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    PEER_PYTHON,
    PEERS,
    Finding,
    Training,
    execute,
    in_turn,
    time_rlrun,
    training_of,
)

HERE = Path(__file__).parents[1]
WORDS = ["experiment=ppo_rsl_rl", "env=gym", f"env.id={HERE / 'swarm.py'}:Swarm"]
EPOCHS, BATCH = 4, 4096 * 24


def ours(*more: str, copies: int = 4096) -> Training:
    words = *WORDS, *more, f"sampler.n_envs={copies}", f"n_epochs={EPOCHS}", "fused=true"
    return time_rlrun(*words, warm_steps=24 * copies)


def theirs(threads: int, widths: str) -> Training:
    command = [PEER_PYTHON, str(PEERS / "train_rsl_rl.py"), str(threads), widths, str(EPOCHS)]
    with tempfile.TemporaryDirectory() as folder:
        usage = execute(command, cwd=folder)
    return training_of(**json.loads(usage.output.splitlines()[-1]), usage=usage)


def run(repeats: int) -> Iterator[Finding]:
    for widths in ("[512,256,128]", "[128,128,128]"):
        sizes = f"policy.hidden_sizes={widths}", f"baseline.hidden_sizes={widths}"
        rlrun, rsl_rl = in_turn(repeats, partial(ours, *sizes), partial(theirs, 2, widths))
        yield Finding(f"rlrun, {widths}", rlrun.rate, "steps/s")
        yield Finding("  over rsl_rl on two threads", rlrun.rate / rsl_rl.rate, "x", at_least=1)
        yield Finding("  peak memory, over rsl_rl's", rlrun.megabytes / rsl_rl.megabytes, "x")
        script = [sys.executable, "-P", str(HERE / "sampling_share.py")]
        share = float(execute([*script, *WORDS, *sizes, "sampler.n_envs=4096"]).output) - 1
        yield Finding("  sampling adds to simulator and network", 100 * share, "%", under=20)

    small, middle, large = (ours(*sizes, copies=n).megabytes for n in (1024, 4096, 16384))
    growth = (large - middle) / 12 / ((middle - small) / 3)
    yield Finding("memory for each further step, at 16,384 over 4,096", growth, "x", under=1.1)
