"""The numbers in the environments' `info`, as metrics."""

import logging
from collections import defaultdict

import numpy as np

from rlrun.envs.info import OWN
from rlrun.envs.tasks.trials import PREFIX
from rlrun.sampling.episodes import TASK
from rlrun.types import Array, Batch, Metrics, State

log = logging.getLogger(__name__)

MOST_KEYS = 1000  # each adds columns to the log


class InfoStats:
    """Each key's mean over the steps that gave it. With `sums`, also how many did, and its sum
    over an episode, in which a step without the key counts as zero."""

    def __init__(self, *, sums: bool) -> None:
        self._sums = sums
        self._given: dict[str, tuple[float, int]] = {}  # sums and counts, since the last summary
        self._steps = self._episodes = 0  # likewise
        self._ended: dict[str, float] = defaultdict(float)  # the sums over those episodes
        self._running: dict[str, Array] = {}  # [B] over each environment's present episode
        self._next_step = np.full(1, -1)  # [B] of that episode, or -1 if part of it was not seen

    def add(self, batch: Batch) -> None:
        given = {}
        for key, values in batch.info.items():
            if self._is_logged(key, values, batch.valid.shape[1]):
                where = batch.valid & np.isfinite(values)
                if count := int(np.count_nonzero(where)):
                    total, earlier = self._given.get(key, (0.0, 0))
                    self._given[key] = total + float(values[where].sum()), earlier + count
                    given[key] = np.where(where, values, 0.0)
        if self._sums and batch.valid.size:
            self._add_to_episodes(batch, given)

    def _is_logged(self, key: str, values: Array, n_envs: int) -> bool:
        if key not in self._running:
            if values.dtype == object or f"{key}/".startswith((TASK, PREFIX, OWN)):
                return False  # parcels and labels have no mean
            if len(self._running) == MOST_KEYS:
                return False
            self._running[key] = np.zeros(n_envs)
            if len(self._running) == MOST_KEYS:
                log.warning("Only the first %s keys of info are logged.", f"{MOST_KEYS:,}")
        return True

    def _add_to_episodes(self, batch: Batch, given: dict[str, Array]) -> None:
        valid, ended = batch.valid, batch.done & batch.valid
        steps = valid.sum(axis=0)
        self._steps += int(steps.sum())
        first = batch.step[valid.argmax(axis=0), np.arange(len(steps))]
        goes_on = (steps == 0) | ((first == self._next_step) & (first > 0))
        whole = np.where(steps == 0, self._next_step >= 0, goes_on | (first == 0))
        if np.count_nonzero(goes_on) < len(goes_on):
            for running in self._running.values():
                running[~goes_on] = 0
        if not np.count_nonzero(ended):  # as after most single steps
            for key, values in given.items():
                self._running[key] += values.sum(axis=0)
            self._next_step = np.where(whole, np.where(steps, first, self._next_step) + steps, -1)
            return
        ends = ended.sum(axis=0)
        earlier_ends = ended.cumsum(axis=0) - ended
        later = earlier_ends == ends  # steps of the episodes that are still running
        counted = ~later & (whole | (earlier_ends > 0))
        self._episodes += int(np.count_nonzero(ended & counted))
        for key, running in self._running.items():
            self._ended[key] += float(running[whole & (ends > 0)].sum())
            running[ends > 0] = 0
            if key in given:
                self._ended[key] += float(given[key][counted].sum())
                running += (given[key] * later).sum(axis=0)
        before = np.where(ends > 0, 0, np.where(steps, first, self._next_step))
        self._next_step = np.where(whole | (ends > 0), before + (valid & later).sum(axis=0), -1)

    def summary(self) -> Metrics:
        """Metrics for the steps since the last `clear`."""
        given, ended = sorted(self._given.items()), sorted(self._ended.items())
        summary = {f"info/{key}": total / count for key, (total, count) in given}
        summary |= {f"info_rate/{key}": n / self._steps for key, (_, n) in given if n < self._steps}
        summary |= {f"info_sum/{key}": x / self._episodes for key, x in ended if self._episodes}
        return summary

    def clear(self) -> None:
        self._given, self._ended, self._steps, self._episodes = {}, defaultdict(float), 0, 0

    def state_dict(self) -> State:
        counts, running = (self._steps, self._episodes), (self._running, self._next_step)
        return {"info": self._given, "info_episodes": (*counts, self._ended, *running)}

    def load_state_dict(self, state: State) -> None:
        self._given = state["info"]
        if saved := state["info_episodes"]:
            self._steps, self._episodes, ended, self._running, self._next_step = saved
            self._ended.update(ended)
