"""What it costs to checkpoint SAC on HalfCheetah with a full buffer of 1M steps."""

import re
from collections.abc import Iterator
from statistics import median

from benchmarks.measure import RLRUN, Finding, execute, progress, trained

STEPS = 1_000_000
DATA = STEPS * 4 * (17 + 6 + 1)  # bytes: an observation, an action and a reward, in float32
FILL = f"algo=sac env=half_cheetah sampler.n_envs=8 batch_size=50000 algo.warmup_steps={STEPS}"


def run(repeats: int) -> Iterator[Finding]:
    with trained(*FILL.split(), f"total_steps={STEPS}") as (folder, _):
        filled = progress(folder)[-1]
        more = [f"total_steps={STEPS + 500 * repeats}", "batch_size=500", "checkpoint.every=1"]
        execute([RLRUN, f"resume={folder}", *more])
        last = max(folder.glob("checkpoints/epoch_*"))
        size = sum(file.stat().st_size for file in last.iterdir())
        saves = re.findall(r"Saved epoch (\d+) in ([\d.]+) s", (folder / "run.log").read_text())
    seconds = median(float(time) for epoch, time in saves if int(epoch) > int(filled["epoch"]))
    yield Finding("checkpoint, networks included", size / 1e6, "MB")
    yield Finding("that over the data", size / DATA, "x", under=1.2)
    yield Finding("one save", seconds, "s")
    yield Finding("share of the time, at one save a minute", 100 * seconds / 60, "%", under=5)
