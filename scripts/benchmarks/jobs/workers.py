"""How sampling scales over workers, what they cost, and PPO on LunarLander beside SB3."""

import json
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    Finding,
    Training,
    execute,
    in_turn,
    time_peer,
    time_rlrun,
)
from benchmarks.race import SB3

FOLDER = Path(__file__).parents[1]
# rlrun keeps a private Ray to loopback by itself; here there is no other network in any case.
LOOPBACK = [
    *("unshare", "--net", *["--map-root-user"] * (os.geteuid() != 0)),
    *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
]
SAMPLERS = ("process", "ray")
SCALING = (  # environment, workers, environments, steps in a batch, speed-up wanted
    ("Burning", 2, 8, 1000, 1.7),
    ("Sleeping", 16, 16, 1600, 12),
)
LANDER = [
    *("algo=ppo", "env=gym", "env.id=LunarLander-v3", "sampler=process", "n_epochs=25"),
    *("tuned=ppo/plain", "batch_size=2048", "algo.update_epochs=10", "algo.minibatch_size=128"),
    *("baseline.update_epochs=10", "baseline.minibatch_size=128"),  # as much work as SB3 does
]


def isolation(words: list[str]) -> list[str]:
    return LOOPBACK * ("sampler=ray" in words)


def time_epochs(*words: str) -> Training:
    """The first epoch counts as start-up, because workers start in it."""
    return time_rlrun(*words, warm_steps=1, prefix=isolation(list(words)))


def scaling(repeats: int) -> Iterator[Finding]:
    for env, workers, n_envs, steps, wanted in SCALING:
        job = ["algo=nop", "env=gym", f"env.id={FOLDER / 'costly_envs.py'}:{env}"]
        job += ["env.max_episode_length=200", f"sampler.n_envs={n_envs}", f"batch_size={steps}"]
        spread = [*job, f"sampler.n_workers={workers}", "n_epochs=11"]
        local, *others = in_turn(
            repeats,
            partial(time_epochs, *job, "n_epochs=3"),
            *(partial(time_epochs, *spread, f"sampler={name}") for name in SAMPLERS),
        )
        yield Finding(f"{env}, local", local.rate, "steps/s")
        for name, training in zip(SAMPLERS, others, strict=True):
            what = f"{env}, {workers} workers of {name}"
            yield Finding(what, training.rate / local.rate, "x", at_least=wanted)
            yield Finding(f"{what}, start-up", training.start_up, "s")


def lander(repeats: int) -> Iterator[Finding]:
    vectorisers = ("DummyVecEnv", "SubprocVecEnv")
    ours, *peers = in_turn(
        repeats,
        partial(time_epochs, *LANDER),
        *(partial(time_peer, "lander", SB3, name, "1", "2048", "20480") for name in vectorisers),
    )
    yield Finding("LunarLander, rlrun on process", ours.rate, "steps/s")
    for name, peer in zip(vectorisers, peers, strict=True):
        yield Finding(f"LunarLander, SB3 on {name}", peer.rate, "steps/s")
    yield Finding("LunarLander, speed ratio", ours.rate / max(peers).rate, "x", at_least=2)


def costs() -> Iterator[Finding]:
    for name in ("local", *SAMPLERS):
        words = [f"sampler={name}", *["sampler.n_workers=2"] * (name != "local")]
        command = [
            *isolation(words),
            sys.executable,
            "-P",
            str(FOLDER / "collect_costs.py"),
            *words,
        ]
        figures = json.loads(execute(command).output.splitlines()[-1])
        yield Finding(f"{name}, CPU time to start", figures.pop("start"), "s")
        for what, seconds in figures.items():
            who, unit = what.split()
            yield Finding(f"{name}, CPU time of {who} per {unit}", seconds * 1e6, "µs")


def run(repeats: int) -> Iterator[Finding]:
    yield from scaling(repeats)
    yield from lander(repeats)
    yield from costs()
