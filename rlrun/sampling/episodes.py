"""The episodes that end in a batch."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from rlrun.envs.games.game import RETURN
from rlrun.envs.tasks.trials import PREFIX, by_episode
from rlrun.types import Array, Batch

TASK = "task/"  # begins a task's name, in `info` and in the metrics
AGENT = "agent/"  # begins an agent's name in the metrics
STEP_REWARD = "step_reward_mean"  # logged in place of the return where episodes do not end
MOST_TASKS = 200  # each adds columns to the log, so a larger `info["task"]` is no index


class Episode(NamedTuple):
    score: float
    length: int
    success: float | None  # if the environment reports it
    task: str | None = None  # likewise
    trial_episode: int | None = None  # its number in its trial, from 1, if there are trials
    trial_score: float | None = None  # the whole trial's, if it was the last there
    agents: dict[str, float] | None = None  # each one's return, in a game of several


def ended_episodes(batch: Batch) -> list[Episode]:
    """In the order in which they ended.

    An episode succeeds if `info["success"]` is true at any step, as Meta-World counts, or if
    `info["is_success"]` is true at its last, as Gymnasium-Robotics does.
    """
    trials, batch = batch, by_episode(batch)
    if not np.count_nonzero(ended := batch.done & batch.valid):
        return []
    success = np.where(np.isnan(batch.success), batch.info.get("is_success", np.nan), batch.success)
    episodes = [
        Episode(float(score), int(step) + 1, None if np.isnan(won) else float(won), task)
        for score, step, won, task in zip(
            batch.score[ended], batch.step[ended], success[ended], _tasks(batch, ended), strict=True
        )
    ]
    if agents := [key for key in batch.info if key.startswith(RETURN)]:
        names = [key.removeprefix(RETURN) for key in agents]
        returns = np.transpose([batch.info[key][ended] for key in agents]).tolist()
        each = (dict(zip(names, row, strict=True)) for row in returns)
        return [episode._replace(agents=own) for episode, own in zip(episodes, each, strict=True)]
    if batch is trials:
        return episodes
    places = batch.info[f"{PREFIX}episode"][ended], trials.score[ended], trials.done[ended]
    return [
        episode._replace(trial_episode=int(index) + 1, trial_score=float(total) if last else None)
        for episode, index, total, last in zip(episodes, *places, strict=True)
    ]


def _tasks(batch: Batch, steps: Array) -> list[str | None]:
    """The NAME of a true `info["task/NAME"]` at each of `steps`, or else `info["task"]`."""
    names: list[str | None] = [None] * int(steps.sum())
    if "task" in batch.info:
        indices = batch.info["task"][steps].tolist()
        names = [str(int(i)) if 0 <= i < MOST_TASKS and i % 1 == 0 else None for i in indices]
    for key, flags in batch.info.items():
        if key.startswith(TASK):
            for i in np.flatnonzero(flags[steps] > 0):
                names[i] = key.removeprefix(TASK)
    return names


def summarise(episodes: list[Episode]) -> dict[str, float]:
    """Mean return and length, and the success rate if there is one. Nothing, for no episodes.

    The metrics of trials or of agents follow, and then the return and success rate of each task.
    """
    if not episodes:
        return {}
    summary, by_task = _means(episodes), defaultdict(list)
    if first := [episode.score for episode in episodes if episode.trial_episode == 1]:
        summary["pre_adaptation_return_mean"] = float(np.mean(first))
    if totals := [episode.trial_score for episode in episodes if episode.trial_score is not None]:
        summary["trial_return_mean"] = float(np.mean(totals))
    if games := [episode.agents for episode in episodes if episode.agents]:
        means = {agent: float(np.mean([game[agent] for game in games])) for agent in games[0]}
        summary["team_return_mean"] = sum(means.values())
        summary |= {f"{AGENT}{agent}/return_mean": mean for agent, mean in means.items()}
    for episode in episodes:
        if episode.task is not None:
            by_task[episode.task].append(episode)
    for task in sorted(by_task, key=lambda name: name.zfill(3) if name.isdecimal() else name):
        means = _means(by_task[task])
        del means["length_mean"]
        summary |= {f"{TASK}{task}/{name}": mean for name, mean in means.items()}
    return summary


def _means(episodes: list[Episode]) -> dict[str, float]:
    scores, lengths, successes, *_ = zip(*episodes, strict=True)
    summary = {"return_mean": float(np.mean(scores)), "length_mean": float(np.mean(lengths))}
    if any(success is not None for success in successes):
        summary["success_rate"] = float(np.mean([success or 0.0 for success in successes]))
    return summary
