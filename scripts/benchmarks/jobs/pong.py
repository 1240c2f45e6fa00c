"""Peak memory of PPO on Pong, with 8 environments of 128 steps. Needs the atari extra."""

from collections.abc import Iterator

from benchmarks.measure import Finding, time_rlrun


def run(repeats: int) -> Iterator[Finding]:
    # Long enough for games to end, and with an evaluation's environments beside the run's own.
    training = time_rlrun(
        "experiment=ppo2_atari", "n_epochs=10", "eval.every=10", "eval.episodes=8"
    )
    yield Finding("rlrun, peak memory", training.megabytes, "MB", under=1500)
