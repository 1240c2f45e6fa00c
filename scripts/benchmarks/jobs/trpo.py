"""Job T: TRPO on Swimmer, 32x32, 40 batches of 4,000 steps from 8 environments."""

from collections.abc import Iterator

from benchmarks.measure import Finding, in_turn, time_peer, time_rlrun

JOB = "experiment=trpo_swimmer"


def run(repeats: int) -> Iterator[Finding]:
    ours, *peers = in_turn(
        repeats,
        lambda: time_rlrun(JOB),
        lambda: time_peer("sb3_trpo.py", "1"),
        lambda: time_peer("sb3_trpo.py", "2"),
    )
    peer = max(peers)  # at its better number of torch threads
    for name, training in (("rlrun", ours), ("sb3-contrib on EnvPool", peer)):
        yield Finding(name, training.rate, "steps/s")
        yield Finding(f"{name}, start-up", training.start_up, "s")
    yield Finding("speed ratio", ours.rate / peer.rate, "x", at_least=3)
    yield Finding("sb3-contrib, peak memory", peer.megabytes, "MB")
    yield Finding("rlrun, peak memory", ours.megabytes, "MB", under=600)
    longer = time_rlrun(JOB, "n_epochs=400")
    yield Finding("that at 10 times the length", longer.megabytes / ours.megabytes, "x", under=1.05)
