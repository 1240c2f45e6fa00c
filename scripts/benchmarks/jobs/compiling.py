"""Job P with other networks, with an empty cache, and with no compiler."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from benchmarks.jobs.ppo import RACE
from benchmarks.measure import Finding, in_turn
from benchmarks.race import SB3

ELU = "policy.activation=elu", "baseline.activation=elu"
OWN = "policy=random", "policy._target_=benchmarks.layer_norm.NormedPolicy"
NO_COMPILER = "env", "CXX=no-such-compiler"


def run(repeats: int) -> Iterator[Finding]:
    plain, elu, own = in_turn(repeats, *(partial(RACE.ours, *more) for more in ((), ELU, OWN)))
    yield Finding("with ELU, over job P", elu.rate / plain.rate, "x", at_least=0.85)
    yield Finding("with a user's layer norm", own.rate / plain.rate, "x", at_least=0.85)

    short = replace(RACE, epochs=6)
    with tempfile.TemporaryDirectory() as cache:
        prefix = "env", f"XDG_CACHE_HOME={cache}"
        first, cached = (short.ours("fused=true", prefix=prefix) for _ in range(2))
    yield Finding("a first build", first.start_up - cached.start_up, "s", under=30)
    yield Finding("  and the peak memory then", first.megabytes, "MB")

    sb3 = partial(RACE.theirs, SB3, ("EnvPool", 1), 6144)
    ours, theirs = in_turn(repeats, partial(short.ours, prefix=NO_COMPILER), sb3)
    yield Finding("with no compiler, over SB3", ours.rate / theirs.rate, "x", at_least=1.5)
