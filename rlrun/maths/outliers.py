"""Telling an outlier, such as a sensor's fault, from a value that is only rare or new."""

import numpy as np

from rlrun.types import Array, State

FEW = 16  # readings of one size are taken for real once there are more than this
_KEPT = 2 * FEW + 1
_ENOUGH = 8  # readings off the centre, to tell a column's scale
_BLIND_LIMIT = 1e6  # times the centre or 1, until there are so many
_ROUNDING = 2.5e-7  # of the centre: float32 wobbles by less
_NEGLIGIBLE = 1e-12


class OutlierDetector:
    """Keeps each column's readings that lie furthest from its centre, which is its first median.

    A column's scale is the median of those distances, which a few outliers cannot move, and a
    reading is an outlier beyond `factor` times that. Readings at the centre say nothing of the
    scale, so a flag or a sparse reward is measured against the other times that it came.
    """

    def __init__(
        self, size: int, *, factor: float, least_scale: float = 0.0, about_zero: bool = False
    ) -> None:
        self._factor, self._least_scale, self._about_zero = factor, least_scale, about_zero
        self._kept = np.zeros((0, size))
        self._passed = np.zeros((0, size))  # the least and greatest that `screen` has let through
        self._no_columns = np.zeros(size, bool)
        self.centre = np.zeros(size)
        self._measure()

    def is_outlier(self, values: Array) -> Array:
        """For values [..., size]."""
        return np.abs(values - self.centre) > self.limit

    def screen(self, values: Array) -> tuple[Array, Array]:
        """Take in values [N, size]. Returns which rows [N] hold an outlier, and which columns
        [size] had one earlier, that passed for want of others to compare it with."""
        telling = np.abs(values - self.centre) > self._nearest_kept
        if not np.count_nonzero(telling):  # as for most single steps
            return np.zeros(len(values), bool), self._no_columns
        kept = np.concatenate([self._kept, values[telling.any(axis=1)]], dtype=float)
        if len(self._kept) < _KEPT and not self._about_zero:
            self.centre = np.quantile(kept, 0.5, axis=0, method="lower")
        if len(kept) > _KEPT:
            furthest = np.abs(kept - self.centre).argpartition(-_KEPT, axis=0)[-_KEPT:]
            kept = np.take_along_axis(kept, furthest, axis=0)
        self._kept = kept
        self._measure()
        mistaken = self.is_outlier(self._passed) & self._known
        passed = np.concatenate([np.where(mistaken, self.centre, self._passed), self._inliers()])
        self._passed = np.stack([passed.min(axis=0), passed.max(axis=0)])
        return np.any(self.is_outlier(values), axis=1), np.any(mistaken, axis=0)

    def expect(self, size: float) -> None:
        """Readings this far from the centre are real, however rare."""
        self._least_scale = max(self._least_scale, size / self._factor)
        self._measure()

    def forget_outliers(self) -> None:
        """So that they do not count towards taking later ones for real."""
        self._kept = self._inliers()
        self._measure()

    def _inliers(self) -> Array:
        return np.where(self.is_outlier(self._kept), self.centre, self._kept)

    def _measure(self) -> None:
        size = len(self.centre)
        self.scale = np.maximum(np.abs(self.centre), 1)
        self.limit, self._nearest_kept = np.full(size, np.inf), np.full(size, -1.0)
        self.any_outlier = False
        if not len(self._kept):
            return
        distance = np.sort(np.abs(self._kept - self.centre), axis=0)[::-1]
        moved = (distance > _ROUNDING * np.abs(self.centre) + _NEGLIGIBLE).sum(axis=0)
        median = np.maximum(distance[moved // 2, np.arange(size)], self._least_scale)
        blind_limit = _BLIND_LIMIT * self.scale
        believable = (median <= blind_limit) | ((distance > blind_limit).sum(axis=0) > FEW)
        self._known = (moved >= _ENOUGH) & believable
        self.scale = np.where(self._known, median, self.scale)
        self.limit = np.where(self._known, self._factor * median, blind_limit)
        self.any_outlier = bool((distance[0] > self.limit).any())
        if len(distance) == _KEPT:
            self._nearest_kept = distance[-1]

    def state_dict(self) -> State:
        return {"kept": self._kept, "passed": self._passed, "centre": self.centre}

    def load_state_dict(self, state: State) -> None:
        self._kept, self._passed, self.centre = state["kept"], state["passed"], state["centre"]
        self._measure()
