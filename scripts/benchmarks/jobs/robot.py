"""The example robot as a `MujocoTask`, and as a Gymnasium `MujocoEnv`, with the same settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Finding, in_turn, time_rlrun

HERE = Path(__file__).parents[1]
WORDS = ["--config-dir", str(HERE.parents[1] / "docs/robot"), "env=quadruped", "fused=true"]
WORDS += ["n_epochs=16"]
GYMNASIUM = f"env.id={HERE / 'gym_quadruped.py'}:GymQuadruped", "env.max_episode_length=250"


def run(repeats: int) -> Iterator[Finding]:
    ways = (), GYMNASIUM, (*GYMNASIUM, "sampler=process")
    timed = (partial(time_rlrun, *WORDS, *way, warm_steps=12_000) for way in ways)
    batched, serial, workers = in_turn(repeats, *timed)
    yield Finding("MujocoTask", batched.rate, "steps/s")
    yield Finding("  over MujocoEnv", batched.rate / serial.rate, "x", at_least=2.5)
    yield Finding("  over MujocoEnv on workers", batched.rate / workers.rate, "x")
