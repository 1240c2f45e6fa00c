"""A job in rlrun and in its peers, with the same settings and the same number of updates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from benchmarks.measure import Finding, Training, in_turn, time_peer, time_rlrun

SB3, CONTRIB, SBX, RLTOOLS = "stable_baselines3", "sb3_contrib", "sbx", "rltools"
Setup = tuple[str, int]  # a peer's kind of vector environment, and its threads
BLAS = [("Gymnasium", 1), ("Gymnasium", 2)]  # those of RLtools

# PPO's baseline gets the passes that the peers' critic does.
PPO = "algo=ppo tuned=ppo/plain batch_size=2048 algo.minibatch_size=64"
PPO += " baseline.update_epochs=10 baseline.minibatch_size=64"


@dataclass(frozen=True)
class Peer:
    package: str
    setups: Sequence[Setup]  # in which it is tried; it races in the quickest
    steps: int  # timed
    at_least: float  # rlrun's rate over its own


@dataclass(frozen=True, kw_only=True)
class Race:
    job: str  # its name in peers/
    words: str  # rlrun's, without the budget
    epochs: int  # rlrun's
    warm_steps: int  # left out of the time, in all
    peers: Sequence[Peer]
    home: str = SB3  # the package of Stable-Baselines3's that has the algorithm, for its memory

    def ours(self, *more: str, prefix: Sequence[str] = ()) -> Training:
        words = (*self.words.split(), *more, f"n_epochs={self.epochs}")
        once_while_timed = f"checkpoint.every={self.epochs // 2 + 1}"
        return time_rlrun(*words, once_while_timed, warm_steps=self.warm_steps, prefix=prefix)

    def theirs(self, package: str, setup: Setup, steps: int) -> Training:
        return time_peer(self.job, package, *map(str, (*setup, self.warm_steps, steps)))

    def run(self, repeats: int) -> Iterator[Finding]:
        contenders, names, memory = [self.ours], ["rlrun"], []
        for peer in self.peers:
            trials = {s: self.theirs(peer.package, s, peer.steps // 2) for s in peer.setups}
            best = max(trials, key=trials.__getitem__)
            contenders.append(partial(self.theirs, peer.package, best, peer.steps))
            threads = "" if peer.package == SBX else f", threads {best[1]}"
            names.append(f"{peer.package} on {best[0]}{threads}")
            memory += [t.megabytes for t in trials.values() if peer.package in (SB3, CONTRIB)]
        ours, *others = results = in_turn(repeats, *contenders)
        for name, training in zip(names, results, strict=True):
            yield Finding(name, training.rate, "steps/s")
            yield Finding("  start-up", training.start_up, "s")
        for peer, other in zip(self.peers, others, strict=True):
            ratio = ours.rate / other.rate
            yield Finding(f"ratio to {peer.package}", ratio, "x", at_least=peer.at_least)
        if not memory:
            memory = [self.theirs(self.home, ("DummyVecEnv", 1), self.warm_steps).megabytes]
        least = min(memory)
        yield Finding("Stable-Baselines3, least peak memory", least, "MB")
        yield Finding("rlrun, peak memory", ours.megabytes, "MB", under=least)
