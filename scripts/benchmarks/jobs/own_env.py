"""What the trial and the saving of state cost on an environment of the user's own."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.measure import Finding, in_turn, time_rlrun, trained
from benchmarks.race import PPO

OWN = ("env=gym", f"env.id={Path(__file__).parents[1] / 'carrying_envs.py'}:Harder")
CHEETAH = "env.kwargs.task=HalfCheetah-v5"
NO_TRIAL = "env.replay_on_resume=false"  # which also records nothing for a replay


def run(repeats: int) -> Iterator[Finding]:
    job = partial(time_rlrun, *PPO.split(), *OWN, CHEETAH, "n_epochs=20", warm_steps=4096)
    tried, untried = in_turn(repeats, job, partial(job, NO_TRIAL))
    yield Finding("the trial, on HalfCheetah", tried.start_up - untried.start_up, "s", under=1)
    yield Finding("recording for a replay", 100 * (untried.rate / tried.rate - 1), "%")

    (size, seconds), (plain_size, plain_seconds) = _checkpoint(500), _checkpoint(2)
    yield Finding("a 500 MB table adds to a checkpoint", size - plain_size, "bytes", under=1000)
    yield Finding("  and to its time", seconds - plain_seconds, "s", under=0.02)


def _checkpoint(megabytes: int) -> tuple[int, float]:
    words = (*OWN, f"env.kwargs.megabytes={megabytes}", "n_epochs=9", "checkpoint.every=1")
    with trained(*PPO.split(), *words) as (folder, _):
        last = max(folder.glob("checkpoints/epoch_*"))
        saves = re.findall(r"Saved epoch \d+ in ([\d.]+) s", (folder / "run.log").read_text())
        return sum(file.stat().st_size for file in last.iterdir()), median(map(float, saves))
