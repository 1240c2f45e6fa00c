"""A Gaussian's log standard deviation, as `StdConfig` gives it under `std_parameterization=exp`."""

import math

import numpy as np

from rlrun.nets.heads import StdConfig
from rlrun.types import Array


def log_std_of(std_config: StdConfig, raw: Array) -> tuple[Array, Array | float]:
    """And its derivative in `raw`."""
    low, high = math.log(std_config.min_std), math.log(std_config.max_std or math.inf)
    if std_config.std_source != "vector":
        clipped = np.minimum(np.maximum(raw, low), high)
        return clipped, clipped == raw
    if all(low <= each <= high for each in raw.ravel().tolist()):
        return raw, 1.0
    mirrored = 2 * raw.clip(low, high) - raw
    clipped = mirrored.clip(low, high)
    return clipped, np.where(mirrored == raw, 1, -1) * (clipped == mirrored)
