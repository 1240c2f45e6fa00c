"""The episodes that end in a batch."""

from typing import NamedTuple

import numpy as np

from rlrun.types import Batch


class Episode(NamedTuple):
    score: float
    length: int
    success: float | None  # if the environment reports it


def ended_episodes(batch: Batch) -> list[Episode]:
    """In the order in which they ended.

    An episode succeeds if `info["success"]` is true at any step, as Meta-World counts, or if
    `info["is_success"]` is true at its last, as Gymnasium-Robotics does.
    """
    success = np.where(np.isnan(batch.success), batch.info.get("is_success", np.nan), batch.success)
    ended = batch.done & batch.valid
    return [
        Episode(float(score), int(step) + 1, None if np.isnan(won) else float(won))
        for score, step, won in zip(
            batch.score[ended], batch.step[ended], success[ended], strict=True
        )
    ]


def summarise(episodes: list[Episode]) -> dict[str, float]:
    """Mean return and length, and the success rate if there is one. Nothing, for no episodes."""
    if not episodes:
        return {}
    scores, lengths, successes = zip(*episodes, strict=True)
    summary = {"return_mean": float(np.mean(scores)), "length_mean": float(np.mean(lengths))}
    if any(success is not None for success in successes):
        summary["success_rate"] = float(np.mean([success or 0.0 for success in successes]))
    return summary
