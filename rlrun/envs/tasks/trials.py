"""RL2: Duan et al. (2016), Fast reinforcement learning via slow reinforcement learning.

A trial is several episodes of one task. The collector sees it as one long episode, so a policy's
recurrent state lasts through it, and a policy gradient maximises the whole trial's return.
"""

from dataclasses import replace

import numpy as np

from rlrun.envs.normalizing import raw_rewards
from rlrun.envs.vector import StepResult, VecEnv
from rlrun.types import Array, Batch, State, Task

PREFIX = "trial/"  # of the `info` keys that tell a trial's episodes apart


class Trials:
    """A group whose every episode is `episodes` of those of `envs`.

    Each observation holds the reward before it, and whether an episode ended with that reward.
    """

    def __init__(self, envs: VecEnv, episodes: int) -> None:
        self.spaces, self.size, self.on_one_core = envs.spaces, envs.size, envs.on_one_core
        self.envs, self._episodes = envs, episodes
        self.draw_task, self.stepping, self.close = envs.draw_task, envs.stepping, envs.close
        self.set_progress = envs.set_progress
        self._tasks: list[Task] = [None] * self.size
        # Each trial's seed, and how its present episode stands.
        self._now = np.zeros(
            self.size,
            [("seed", int), ("episode", int), ("steps", int), ("score", float), ("success", float)],
        )

    def reset(self, index: int, seed: int, task: Task = None) -> Array:
        self._tasks[index] = self.draw_task(seed, 0) if task is None else task
        return self._begin(index, seed, 0)

    def _begin(self, index: int, seed: int, episode: int) -> Array:
        self._now[index] = seed, episode, 0, 0.0, np.nan
        return self.envs.reset(index, (seed + episode) % 2**31, self._tasks[index])

    def step(self, action: Array, active: Array | None) -> StepResult:
        rows, reward, terminated, truncated, given = self.envs.step(action, active)
        now, moved = self._now, True if active is None else active
        now["steps"] += moved
        now["score"] += np.where(moved, raw_rewards(reward, given), 0.0)
        if "success" in given:
            np.fmax(now["success"], given["success"], out=now["success"], where=moved)
        ended = (terminated | truncated) & moved
        own = {PREFIX + key: now[key] for key in ("episode", "steps", "score", "success")}
        info = {**given, **own, f"{PREFIX}ended": ended}
        goes_on = ended & (now["episode"] + 1 < self._episodes)
        if goes_on.any():
            # They may be views, which a reset would change.
            info = {key: values.copy() for key, values in info.items()}
            for i in np.flatnonzero(goes_on).tolist():
                seed, episode, *_ = now[i].item()
                rows[i] = self._begin(i, seed, episode + 1)
        self.spaces.observation.feed_back(reward, goes_on, rows)
        return StepResult(rows, reward, terminated & ~goes_on, truncated & ~goes_on, info)

    def snapshot(self, index: int) -> State:
        return self.envs.snapshot(index) | {"trial": self._now[index].item()}

    def restore(self, index: int, snapshot: State, *, in_episode: bool = True) -> str | None:
        self._now[index], self._tasks[index] = snapshot["trial"], snapshot["task"]
        return self.envs.restore(index, snapshot, in_episode=in_episode)


def by_episode(batch: Batch) -> Batch:
    """A batch of trials, with the endings, steps, scores and successes of their episodes."""
    if f"{PREFIX}ended" not in batch.info:
        return batch
    ended, steps, score, success = (
        batch.info[PREFIX + key] for key in ("ended", "steps", "score", "success")
    )
    step = np.nan_to_num(steps).astype(np.int64) - 1
    return replace(batch, terminated=ended == 1, step=step, score=score, success=success)
