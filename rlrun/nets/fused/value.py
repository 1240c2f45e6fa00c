"""Fitting values by squared error."""

import numpy as np

from rlrun.nets.fused.dense import Dense
from rlrun.types import Array


def squared_error(
    prediction: Array, target: Array, old: Array, clip_range: float | None
) -> tuple[Array, Array]:
    """As `baseline.squared_error`, and its derivative in the prediction."""
    error = prediction - target
    if clip_range is None:
        return error * error / 2, error
    change = prediction - old
    clipped = old + change.clip(-clip_range, clip_range) - target
    held = (np.abs(change) > clip_range) & (np.abs(clipped) > np.abs(error))
    return np.where(held, clipped, error) ** 2 / 2, error * ~held


def learn_values(
    network: Dense, x: Array, target: Array, old: Array, clip_range: float | None
) -> float:
    """Write the gradient of the mean error on inputs [N, D], and return that error."""
    (prediction,), trace = network(x)
    loss, slope = squared_error(prediction[:, 0], target, old, clip_range)
    network.learn(trace, [slope[:, None] / len(x)])
    return float(loss.sum()) / len(x)
