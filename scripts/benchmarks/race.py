"""A job in rlrun and in its peer, with the same settings and the same number of updates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.measure import Finding, Training, in_turn, time_peer, time_rlrun

SB3, CONTRIB, SBX = "stable_baselines3", "sb3_contrib", "sbx"
Setup = tuple[str, int]  # a peer's kind of vector environment, and its torch threads

# PPO's baseline gets the passes that the peers' critic does.
PPO = "algo=ppo ~tuned batch_size=2048 algo.minibatch_size=64"
PPO += " baseline.update_epochs=10 baseline.minibatch_size=64"


@dataclass(frozen=True, kw_only=True)
class Race:
    job: str  # its name in peers/train.py
    words: str  # rlrun's, without the budget
    epochs: int  # rlrun's
    package: str  # the peer
    setups: Sequence[Setup]  # in which the peer is tried; it races in the quickest
    warm_steps: int  # left out of the time, in both
    peer_steps: int  # timed
    at_least: float  # times the peer's rate

    def ours(self) -> Training:
        words = (*self.words.split(), f"n_epochs={self.epochs}")
        once_while_timed = f"checkpoint.every={self.epochs // 2 + 1}"
        return time_rlrun(*words, once_while_timed, warm_steps=self.warm_steps)

    def peer(self, setup: Setup, package: str | None = None, share: float = 1) -> Training:
        steps = self.warm_steps, int(share * self.peer_steps)
        return time_peer(self.job, package or self.package, *map(str, (*setup, *steps)))

    def run(self, repeats: int) -> Iterator[Finding]:
        trials = {setup: self.peer(setup, share=0.5) for setup in self.setups}
        best = max(trials, key=trials.__getitem__)
        ours, peer = in_turn(repeats, self.ours, partial(self.peer, best))
        threads = "" if self.package == SBX else f", torch threads {best[1]}"
        for name, training in (("rlrun", ours), (f"{self.package} on {best[0]}{threads}", peer)):
            yield Finding(name, training.rate, "steps/s")
            yield Finding("  start-up", training.start_up, "s")
        yield Finding("speed ratio", ours.rate / peer.rate, "x", at_least=self.at_least)
        if self.package == SBX:
            trials = {"SB3": self.peer(("DummyVecEnv", 1), SB3, share=0.5)}
        least = min(trial.megabytes for trial in trials.values())
        yield Finding("Stable-Baselines3, least peak memory", least, "MB")
        yield Finding("rlrun, peak memory", ours.megabytes, "MB", under=least)
