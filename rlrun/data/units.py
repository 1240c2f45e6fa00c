"""Whether demonstrated actions are in other units than their space, or only overshoot it.

Each function takes actions [N, ...] and their bounds [2, ...], and describes the evidence
of other units, if any. A reach is a distance from the middle of the range: the bounds are at 1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlrun.envs.spaces.actions import WIDEST_RANGE
from rlrun.types import Array


class _Element(NamedTuple):
    """One element of a continuous action, over all the steps."""

    subscript: str  # as it is written after the action's name
    values: Array
    low: float
    high: float

    @property
    def reach(self) -> Array:
        return np.abs(2 * self.values - self.low - self.high) / (self.high - self.low)

    def beyond(self, reach: float) -> float:
        """The share of the steps."""
        return float((self.reach > reach).mean())

    def has_other_bounds(self) -> bool:
        """Whether values pile up at an end of their own, well outside the space's."""
        at_an_end = np.isin(self.values, [self.values.min(), self.values.max()])
        outside = self.reach > 1.25
        piled = outside & at_an_end
        # Neither a few fixed levels nor values that repeat with every episode make a pile.
        _, counts = np.unique(self.values[outside & ~at_an_end], return_counts=True)
        return bool(counts.size > 3 and piled.mean() > 0.05 and piled.sum() > 4 * np.median(counts))

    def homes_in(self, done: Array) -> bool:
        """Whether an overshoot shrinks from step to step, as the way left to a goal does."""
        reach = self.reach
        shrinks = (reach[1:] < reach[:-1])[(reach[:-1] > 1) & ~done[:-1]]
        return bool(shrinks.size and shrinks.mean() > 0.8)

    def describe(self) -> str:
        text = (
            f"{self.subscript} runs from {self.values.min():.3g} to {self.values.max():.3g}, and "
            f"the environment's from {self.low:g} to {self.high:g}"
        )
        return f"{text}, with {self.beyond(1):.0%} outside" if self.beyond(1) else text


def record_mismatch(actions: Array, bounds: Array) -> str | None:
    """A record holds what the environment got, or at worst a Gaussian's draws before clipping."""
    for element in _elements(actions, bounds):
        if element.beyond(2) > 0.5 or element.beyond(6) > 0.05 or element.has_other_bounds():
            return element.describe()
    return None


def function_mismatch(actions: Array, bounds: Array, done: Array) -> str | None:
    """A controller may count on the clipping, so it may overshoot further. `done` is [N]."""
    for element in _elements(actions, bounds):
        far = element.beyond(10) > 0.5 or element.beyond(25) > 0.05
        if (far or element.has_other_bounds()) and not element.homes_in(done):
            return element.describe()
    return None


def range_mismatch(actions: Array, bounds: Array) -> str | None:
    """Actions in radians for a space in degrees, or as shares of a wide range, stay near zero."""
    elements = list(_elements(actions, bounds))
    slight = all(np.abs(each.values).max() <= (each.high - each.low) / 50 for each in elements)
    return next((each.describe() for each in elements if slight and each.values.any()), None)


def _elements(actions: Array, bounds: Array) -> Iterator[_Element]:
    """Those that are continuous, and have a range."""
    for index in np.ndindex(bounds.shape[1:]) if bounds.dtype.kind == "f" else ():
        low, high = map(float, bounds[:, *index])
        if 0 < high - low <= WIDEST_RANGE:
            written = str(list(index)) if bounds[0].size > 1 else ""
            yield _Element(written, actions[:, *index].astype(float), low, high)
