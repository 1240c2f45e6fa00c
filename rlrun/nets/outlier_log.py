"""Warning of the steps whose outliers were kept out of the running statistics."""

import logging
from typing import NamedTuple

import numpy as np
import torch

from rlrun.maths.outliers import FEW, OutlierDetector
from rlrun.nets.normalizers import Preprocessor, RewardScaler
from rlrun.types import Array, Batch

log = logging.getLogger(__name__)

_MOST_NAMED = 3


class _Suspect(NamedTuple):
    outliers: OutlierDetector
    reading: Array
    what: str
    due: int  # the time by which a range that has truly grown would have shown itself


class OutlierLog:
    def __init__(self, inputs: Preprocessor, rewards: RewardScaler) -> None:
        self._inputs, self._rewards = inputs, rewards
        self.steps: Array | None = np.zeros(1, np.int64)  # of each environment, if that is known
        self._suspects: list[_Suspect] = []
        self._time = self._named = 0

    def add(self, batch: Batch) -> None:
        """For a batch that the statistics have taken in."""
        if self._named < _MOST_NAMED:
            if self._rewards.outliers.any_outlier:
                reward = self._rewards.clipped(batch.reward)[batch.valid, None]
                self._suspect(batch, "reward", self._rewards.outliers, reward)
            if any(outliers.any_outlier for outliers in self._inputs.outliers):
                rows = torch.from_numpy(batch.observation[batch.valid])
                for pair in zip(self._inputs.outliers, self._inputs.readings(rows), strict=True):
                    self._suspect(batch, "observation", *pair)
        self._time += len(batch.valid)
        if self.steps is not None:
            self.steps = self.steps + batch.valid.sum(axis=0)
        for suspect in self._suspects:
            if suspect.due <= self._time:
                self._name(suspect)
        self._suspects = [suspect for suspect in self._suspects if suspect.due > self._time]

    def _suspect(self, batch: Batch, kind: str, outliers: OutlierDetector, readings: Array) -> None:
        flagged = outliers.is_outlier(readings)
        for row in np.flatnonzero(flagged.any(axis=1))[:_MOST_NAMED]:
            t, env = np.argwhere(batch.valid)[row]
            column, own = (
                flagged[row].argmax(),
                kind == "reward",
            )  # an observation is the last step's
            step = batch.step[t, env] + own
            place = f"at step {step} of an episode of environment {env}"
            if self.steps is not None:
                count = (self.steps + batch.valid[:t].sum(axis=0))[env] + own
                within = f"step {step} of its episode" if step else "a reset"
                place = f"at step {count} of environment {env} ({within})"
            what = f"The {kind} {place} is an outlier: {readings[row, column]:.3g}"
            what += "" if own else f" at index {column}"
            self._suspects.append(_Suspect(outliers, readings[row], what, self._time + t + FEW))

    def _name(self, suspect: _Suspect) -> None:
        if self._named < _MOST_NAMED and suspect.outliers.is_outlier(suspect.reading).any():
            self._named += 1
            log.warning(
                "%s. It is clipped for learning, and left out of the running statistics.%s",
                suspect.what,
                " No more are named." * (self._named == _MOST_NAMED),
            )
