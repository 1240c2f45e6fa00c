"""Counting what an algorithm collects."""

import time
from collections import deque
from dataclasses import replace
from statistics import fmean

import numpy as np

from rlrun.envs.normalizing import raw_rewards
from rlrun.run.info_stats import InfoStats
from rlrun.sampling.episodes import STEP_REWARD, Episode, ended_episodes, summarise
from rlrun.types import Actor, Batch, BatchSize, Metrics, Sampler, State

RECENT = 100  # episodes in `return_recent`


class EpisodeStats:
    """Stands between the algorithm and its sampler, and sees every batch go by."""

    def __init__(self, sampler: Sampler, *, info_sums: bool) -> None:
        self._sampler, self.n_envs = sampler, sampler.n_envs
        self.steps = 0
        self.progress: float | None = None  # of the run, which the environments are told
        self.seconds = 0.0  # spent collecting, since the last summary
        self._recent: deque[float] = deque(maxlen=RECENT)
        self._episodes: list[Episode] = []  # since the last summary
        self._unlisted = 0  # how many of those `take_episodes` has yet to give
        self._info = InfoStats(sums=info_sums)
        self._has_scored = False
        self._longest = 0  # of all the episodes that have ended
        self._unended = (0.0, 0)  # the rewards and steps, since the last summary, of longer ones

    def collect(self, actor: Actor, size: BatchSize) -> Batch:
        start = time.perf_counter()
        batch = self._sampler.collect(actor, replace(size, progress=self.progress))
        self.steps += int(np.count_nonzero(batch.valid))
        if size.scored:
            self._score(batch)
        self.seconds += time.perf_counter() - start
        return batch

    def _score(self, batch: Batch) -> None:
        episodes = ended_episodes(batch)
        self._episodes += episodes
        self._unlisted += len(episodes)
        self._recent.extend(episode.score for episode in episodes)
        self._has_scored = True
        self._longest = max([self._longest, *(episode.length for episode in episodes)])
        if not self._episodes and batch.valid.size and batch.step[0].min() >= self._longest:
            rewards = raw_rewards(batch.reward, batch.info)[batch.valid]
            self._unended = self._unended[0] + float(rewards.sum()), self._unended[1] + rewards.size
        self._info.add(batch)

    @property
    def recent_return(self) -> float | None:
        """The metric `return_recent`. None until an episode has ended."""
        return fmean(self._recent) if self._recent else None

    @property
    def is_unended(self) -> bool:
        """Whether it has scored steps, and yet no episode."""
        return self._has_scored and not self._longest

    def set_recent_return(self, value: float) -> None:
        """For an algorithm whose result is not the episodes that it collects, as Go-Explore's."""
        self._recent.clear()
        self._recent.append(value)

    @property
    def new_episodes(self) -> list[Episode]:
        """Those that `take_episodes` has yet to give."""
        return self._episodes[len(self._episodes) - self._unlisted :]

    def take_episodes(self) -> list[Episode]:
        episodes, self._unlisted = self.new_episodes, 0
        return episodes

    def summary(self) -> Metrics:
        """Metrics for the steps since the last `clear`."""
        summary = summarise(self._episodes)
        if (recent := self.recent_return) is not None:
            summary["return_recent"] = recent
        if self._unended[1] and not self._episodes:  # there is no return to show, or a stale one
            summary[STEP_REWARD] = self._unended[0] / self._unended[1]
        return summary | self._info.summary()

    def clear(self) -> None:
        self._episodes, self.seconds, self._unended = [], 0.0, (0.0, 0)
        self._info.clear()

    def state_dict(self) -> State:
        return {
            "steps": self.steps,
            "recent": list(self._recent),
            "episodes": self._episodes,
            **self._info.state_dict(),
            "longest": self._longest,
            "unended": self._unended,
        }

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
        self._info.load_state_dict(state)
        self._longest, self._unended = state["longest"], state["unended"]
        self._recent.extend(state["recent"])
        self._episodes = [Episode(*episode) for episode in state["episodes"]]
