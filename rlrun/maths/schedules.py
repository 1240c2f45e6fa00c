"""Settings that change as a run goes on."""

import math
from typing import Literal

Schedule = Literal["constant", "linear", "cosine"]


def scheduled(value: float, schedule: Schedule, progress: float) -> float:
    """`value` at progress 0; by progress 1, a linear or cosine schedule has taken it to 0."""
    match schedule:
        case "constant":
            return value
        case "linear":
            return value * (1 - progress)
        case "cosine":
            return value * (1 + math.cos(math.pi * progress)) / 2
