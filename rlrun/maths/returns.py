"""Returns and advantages over time-major [T, B] arrays."""

import numpy as np

from rlrun.types import Array


def advantages(
    *,
    reward: Array,
    value: Array,
    next_value: Array,
    terminated: Array,
    done: Array,
    discount: float,
    gae_lambda: float,
) -> Array:
    """Generalised advantage estimates (Schulman et al., 2016).

    A_t = d_t + discount * lambda * A_{t+1}, where d_t = r_t + discount * V(s_{t+1}) - V(s_t).
    Termination stops bootstrapping, and any end of an episode stops the trace.
    With lambda = 1, A + V is the discounted return.
    """
    result = reward + discount * np.where(terminated, 0.0, next_value) - value
    carry = discount * gae_lambda * ~done
    for t in range(len(result) - 2, -1, -1):
        result[t] += carry[t] * result[t + 1]
    return result


def standardised(values: Array, weight: Array) -> Array:
    """With a weighted mean of 0 and variance of 1, or all zero if they do not vary."""
    mean = np.average(values, weights=weight)
    std = np.average((values - mean) ** 2, weights=weight) ** 0.5
    varies = std > 1e-9 * abs(mean)  # or else scaling up would only magnify rounding
    return (values - mean) / std if varies else np.zeros_like(values)


def running_returns(*, reward: Array, first: Array, previous: Array, discount: float) -> Array:
    """G_t = discount * G_{t-1} + r_t, from `previous` [B], starting anew where `first` is set."""
    result = reward.astype(np.float64)
    carry = discount * ~first
    for t in range(len(result)):
        result[t] += carry[t] * previous
        previous = result[t]
    return result


def explained_variance(prediction: Array, target: Array) -> float:
    """1 for a perfect prediction, 0 for a constant one or a constant target."""
    variance = target.var()
    return float(1 - (target - prediction).var() / variance) if variance > 0 else 0.0
