"""The episodes that end in a stream of batches."""

from typing import NamedTuple

import numpy as np

from rlrun.types import Batch, State


class Episode(NamedTuple):
    score: float
    length: int
    success: float | None  # if the environment reports it


class EpisodeReader:
    """Reads consecutive batches of the same environments.

    An episode succeeds if `info["success"]` is true at any step, as Meta-World counts, or if
    `info["is_success"]` is true at its last, as Gymnasium-Robotics does.
    """

    def __init__(self) -> None:
        self._success = np.full(1, np.nan)  # so far, in each environment's present episode

    def read(self, batch: Batch) -> list[Episode]:
        """In the order in which they ended."""
        success = batch.info.get("is_success", np.full(batch.reward.shape, np.nan)).copy()
        if "success" in batch.info or not np.isnan(self._success).all():
            for t, now in enumerate(batch.info.get("success", success)):
                self._success = np.fmax(np.where(batch.step[t] == 0, np.nan, self._success), now)
                success[t] = self._success
        ended = batch.done & batch.valid
        return [
            Episode(float(score), int(step) + 1, None if np.isnan(won) else float(won))
            for score, step, won in zip(
                batch.score[ended], batch.step[ended], success[ended], strict=True
            )
        ]

    def state_dict(self) -> State:
        return {"success": self._success}

    def load_state_dict(self, state: State) -> None:
        self._success = state["success"]


def summarise(episodes: list[Episode]) -> dict[str, float]:
    """Mean return and length, and the success rate if there is one. Nothing, for no episodes."""
    if not episodes:
        return {}
    scores, lengths, successes = zip(*episodes, strict=True)
    summary = {"return_mean": float(np.mean(scores)), "length_mean": float(np.mean(lengths))}
    if any(success is not None for success in successes):
        summary["success_rate"] = float(np.mean([success or 0.0 for success in successes]))
    return summary
