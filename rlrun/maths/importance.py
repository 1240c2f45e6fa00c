"""Importance weights, over time-major [T, B] arrays."""

import numpy as np

from rlrun.types import Array


def episode_weights(
    *, log_ratio: Array, first: Array, valid: Array, cap: float
) -> tuple[Array, float]:
    """Each step's weight: the product of the probability ratios over its episode, up to `cap`.

    `first` marks where episodes begin. Also returns the effective sample size of the uncapped
    weights, (sum w)^2 / sum w^2, as a share of the episodes.
    """
    begins = first.copy()
    begins[0] = True
    episode = np.cumsum(begins.T[valid.T]) - 1
    log_weight = np.bincount(episode, log_ratio.T[valid.T])
    weight = np.zeros(log_ratio.shape)
    weight.T[valid.T] = np.exp(np.minimum(log_weight, np.log(cap)))[episode]
    relative = np.exp(log_weight - log_weight.max())
    return weight, float(relative.mean() ** 2 / np.square(relative).mean())
