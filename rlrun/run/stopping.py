"""The rules under `stop`, which finish a run before its budget is spent."""

import math
from collections import deque
from statistics import fmean

from rlrun.config.settings import StopSettings
from rlrun.errors import suggest
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.episode_stats import RECENT
from rlrun.run.loop import Callback, Loop
from rlrun.types import State

# One epoch may end a single lucky episode, so these are judged over the recent ones.
_OF_EPISODES = {"success_rate": "success", "return_mean": "score", "length_mean": "length"}
FEWEST_EPISODES = 20
_PATIENCE = 0.1  # of the budget, after which a metric that has not come may be misspelt


class Stopping(Callback):
    def __init__(self, rules: StopSettings) -> None:
        self.rules = rules
        self._value: float | None = None  # the latest of `stop.metric`
        self._recent: deque[float | None] = deque(maxlen=RECENT)

    def on_start(self, loop: Loop) -> None:
        """A resumed run may have met a rule already."""
        if rule := self._met(loop.epoch, loop.stats.recent_return, loop.logger.elapsed):
            loop.stop(rule)

    def on_epoch(self, loop: Loop) -> None:
        if metric := self.rules.metric:
            self._measure(metric, loop)
        self.on_start(loop)

    def _measure(self, metric: str, loop: Loop) -> None:
        if field := _OF_EPISODES.get(metric):
            self._recent.extend(getattr(episode, field) for episode in loop.stats.new_episodes)
            given = any(value is not None for value in self._recent)
            if given and len(self._recent) >= FEWEST_EPISODES:
                self._value = fmean(value or 0.0 for value in self._recent)
        else:
            self._value = loop.row().get(metric, self._value)
            given = self._value is not None
        due = loop.evaluated if metric.startswith("eval/") else loop.progress > _PATIENCE
        if due and not given:
            loop.warn_once(f"stop.metric: there is no {metric} yet. {suggest(metric, loop.row())}")

    def met_in(self, checkpoint: Checkpoint) -> str | None:
        if state := checkpoint.read("loop")["callbacks"].get(type(self).__name__):
            self.load_state_dict(state)
        logs = checkpoint.read("journal")
        returns = logs["tally"]["recent"]
        return self._met(checkpoint.epoch, fmean(returns) if returns else None, logs["elapsed"])

    def _met(self, epoch: int, recent_return: float | None, seconds: float) -> str | None:
        rules, value = self.rules, math.nan if self._value is None else self._value
        target, minutes = rules.return_recent, rules.minutes
        if target is not None and recent_return is not None and recent_return >= target:
            return f"stop.return_recent={target:g}"
        if rules.above is not None and value >= rules.above:
            return f"stop.above={rules.above:g}"
        if rules.below is not None and value <= rules.below:
            return f"stop.below={rules.below:g}"
        if epoch and minutes and seconds >= 60 * minutes:
            return f"stop.minutes={minutes:g}"
        return None

    def state_dict(self) -> State:
        if self.rules.metric is None:
            return {}
        return {"metric": self.rules.metric, "value": self._value, "recent": list(self._recent)}

    def load_state_dict(self, state: State) -> None:
        if state["metric"] == self.rules.metric:
            self._value = state["value"]
            self._recent.extend(state["recent"])
