"""Job T: TRPO on Swimmer, 32x32, 40 batches of 4,000 steps from 8 environments."""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.measure import Finding, execute
from benchmarks.race import CONTRIB, Peer, Race

SETUPS = [("EnvPool", 1), ("EnvPool", 2), ("DummyVecEnv", 1)]
RACE = Race(
    job="trpo",
    words="experiment=trpo_swimmer fused=true",  # as a longer run would be
    epochs=40,
    warm_steps=4000,
    peers=[Peer(CONTRIB, SETUPS, steps=24_000, at_least=5)],
)


def run(repeats: int) -> Iterator[Finding]:
    yield from RACE.run(repeats)

    def shares() -> list[float]:
        bare = execute([sys.executable, "-m", "benchmarks.bare_physics"]).output.split()
        rate = RACE.ours().rate
        return [100 * rate / float(figure) for figure in bare]

    as_it_comes, profiler_off = map(median, zip(*(shares() for _ in range(repeats)), strict=True))
    yield Finding("share of bare mujoco.batch, as it comes", as_it_comes, "%")
    yield Finding("  with its profiler off, as rlrun has it", profiler_off, "%", at_least=70)
