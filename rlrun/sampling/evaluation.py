"""Measuring a policy, without touching anything that training uses."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.envs.state.replayable import carried_by
from rlrun.maths.seeds import Stream, derive_rng, derive_seed
from rlrun.nets.policy import Policy
from rlrun.sampling.collector import LONGEST_EPISODE, Collector
from rlrun.sampling.episodes import STEP_REWARD, Episode, ended_episodes, summarise
from rlrun.types import Actor, Batch, BatchSize, Metrics, Sampler, State, Stateful, Task

log = logging.getLogger(__name__)

QUIET_SECONDS = 3.0


class EpisodePlan(NamedTuple):
    """`quota[i]` episodes in environment i, which is set to `tasks[i]` if there are any."""

    env: EnvFactory
    actor: Actor
    seed: int
    quota: Sequence[int]
    stochastic: bool
    tasks: tuple[Task, ...] | None = None


# Gives pieces of a batch, each with the number of the environment in its first column.
Runner = Callable[[EpisodePlan], Iterable[tuple[int, Batch]]]
# Learns tasks, one in each of the sampler's environments, and gives an actor for them.
Adapt = Callable[[Sampler, tuple[Task, ...]], Actor]


@dataclass
class Recording:
    """The episodes that an evaluation measured."""

    seeds: list[int] = field(default_factory=list)  # of their resets, if those alone fix them
    _columns: list[Batch] = field(default_factory=list)

    def add(self, pieces: Iterable[tuple[int, Batch]], seeds: Iterable[int]) -> None:
        by_env = defaultdict(list)
        for first, piece in pieces:
            for i, valid in enumerate(piece.valid.T):
                by_env[first + i].append(piece[valid, i : i + 1])
        self._columns += [part for i in sorted(by_env) for part in by_env[i]]
        self.seeds += seeds

    def batch(self) -> Batch:
        """One episode after another, as if in one environment."""
        return Batch.join(self._columns, axis=0)


@dataclass(frozen=True, kw_only=True)
class Evaluator:
    """Every call plays the same episodes, in new environments, with seeds of their own.

    The tasks of a family are its test tasks.
    """

    env: EnvFactory
    seed: int
    n_envs: int  # the most to run at once
    episodes: int
    stochastic: bool
    runner: Runner | None = None  # plays the measured episodes in another way, as a camera does
    recording: Recording | None = None
    sampler: Stateful | None = None  # of a run that is training

    def test_envs(self) -> EnvFactory:
        """Environments for the test tasks, which begin where those of training stand."""
        carried = self.env.carried
        if self.sampler and self.env.profile.saves != "nothing":
            carried = carried_in(self.sampler.state_dict())
        return replace(self.env.testing(), carried=carried or [])

    def __call__(self, policy: Policy) -> Metrics:
        quota = BatchSize(episodes=self.episodes).episodes_each(min(self.n_envs, self.episodes))
        seed = derive_seed(self.seed, Stream.EVALUATION)
        env, stochastic = self.test_envs(), self._is_stochastic(policy)
        plan = EpisodePlan(env, policy.actor(), seed, quota, stochastic)
        resets = (
            derive_seed(seed, Stream.EPISODE, i, episode)
            for i, count in enumerate(quota)
            for episode in range(count)
        )
        return evaluation_metrics(self.play(plan, policy.spaces, () if env.is_vector else resets))

    def adapting(self, policy: Policy, adapt: Adapt) -> Metrics:
        """Each episode has a task of its own, and is played before adapting to it and after."""
        env, spaces, stochastic = self.test_envs(), policy.spaces, self._is_stochastic(policy)
        with GlobalGenerators().borrowed(derive_seed(self.seed, Stream.EVALUATION)):
            drawn = env.draw_tasks(derive_rng(self.seed, Stream.EVALUATION, 0), self.episodes)
        unrecorded = replace(self, runner=None, recording=None)
        before, after = [], []
        for start in range(0, len(drawn), self.n_envs):
            tasks = tuple(drawn[start : start + self.n_envs])
            seed, adapt_seed = (
                derive_seed(self.seed, Stream.EVALUATION, part, start) for part in (1, 2)
            )
            plan = EpisodePlan(env, policy.actor(), seed, [1] * len(tasks), stochastic, tasks)
            before += unrecorded.play(plan, spaces)
            with (
                GlobalGenerators().borrowed(adapt_seed),
                closing(env.make_vector(len(tasks), spaces)) as envs,
            ):
                adapted = adapt(Collector(envs, seed=adapt_seed), tasks)
            after += self.play(plan._replace(actor=adapted), spaces)
        return evaluation_metrics(after) | pre_adaptation(before)

    def _is_stochastic(self, policy: Policy) -> bool:
        return self.stochastic or not policy.has_deterministic_action

    def play(self, plan: EpisodePlan, spaces: Spaces, resets: Iterable[int] = ()) -> list[Episode]:
        """If the episodes are slow to come, it says how far it is. `resets` are their seeds."""
        episodes: list[Episode] = []
        start = said = time.monotonic()
        wanted, steps, total, recorded = sum(plan.quota), 0, 0.0, []
        with GlobalGenerators().borrowed(plan.seed):
            for first, piece in self.runner(plan) if self.runner else _in_parallel(plan, spaces):
                episodes += ended_episodes(piece)
                if self.recording:
                    recorded.append((first, piece))
                steps, total = steps + piece.valid.sum(), total + piece.reward[piece.valid].sum()
                now = time.monotonic()
                quiet = min(QUIET_SECONDS + (now - start) / 10, 60)
                if len(episodes) < wanted and now - said > quiet:
                    said, unended = now, f", at a reward of {total / steps:.3g} a step"
                    log.info(
                        "Evaluating: %d of %d episodes have ended in %s steps%s.",
                        *(len(episodes), wanted, f"{steps:,}", "" if episodes else unended),
                    )
        if self.recording:
            self.recording.add(recorded, resets)
        return episodes


def carried_in(sampler: State) -> list[State | None]:
    """What each of a sampler's environments has that outlasts its episode."""
    return [carried_by(saved["env"] or {}) for saved in sampler.get("envs", ())]


def _in_parallel(plan: EpisodePlan, spaces: Spaces) -> Iterator[tuple[int, Batch]]:
    env, actor, seed, quota, stochastic, tasks = plan
    with closing(env.make_vector(len(quota), spaces)) as envs:
        collector = Collector(envs, seed=seed)
        for piece in collector.episodes(actor, quota, stochastic=stochastic, tasks=tasks):
            yield 0, piece


def pre_adaptation(episodes: list[Episode]) -> Metrics:
    """The metrics that stand beside those after adaptation."""
    summary = summarise(episodes)
    names = summary.keys() & {"return_mean", "success_rate"}
    return {f"pre_adaptation_{name}": summary[name] for name in sorted(names)}


def evaluation_metrics(episodes: list[Episode]) -> Metrics:
    # Of trials, the metrics are of the last episode, by when the policy has adapted.
    adapted = [episode for episode in episodes if episode.trial_score is not None] or episodes
    std = float(np.std([episode.score for episode in adapted]))
    metrics = summarise(episodes) | summarise(adapted) | {"return_std": std}
    if any(episode.length >= LONGEST_EPISODE for episode in episodes):  # a return says little
        metrics[STEP_REWARD] = metrics["return_mean"] / metrics["length_mean"]
    return metrics
