"""Importance weights, over time-major [T, B] arrays."""

import numpy as np

from rlrun.types import Array


def episode_weights(
    *, log_ratio: Array, first: Array, valid: Array, cap: float
) -> tuple[Array, float]:
    """Each step's weight: the product of the probability ratios over its episode, up to `cap`.

    `first` marks where episodes begin. Also returns the effective sample size of the uncapped
    weights, (sum w)^2 / sum w^2, on a scale from 0, for a single episode, to 1, for all of them.
    """
    begins = first.copy()
    begins[0] = True
    episode = np.cumsum(begins.T[valid.T]) - 1
    log_weight = np.bincount(episode, log_ratio.T[valid.T])
    weight = np.zeros(log_ratio.shape)
    weight.T[valid.T] = np.exp(np.minimum(log_weight, np.log(cap)))[episode]
    relative = np.exp(log_weight - log_weight.max())
    effective = relative.sum() ** 2 / np.square(relative).sum()
    return weight, float((effective - 1) / max(1, len(relative) - 1))
