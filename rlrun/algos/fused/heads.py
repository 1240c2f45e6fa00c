"""A policy's distribution on some of its samples, with the derivatives that PPO needs."""

import math

import numpy as np

from rlrun.algos.samples import Samples
from rlrun.nets.fused.dense import values
from rlrun.nets.fused.gradient import Gradient
from rlrun.nets.fused.spread import log_std_of
from rlrun.nets.head import Head
from rlrun.types import Array


class GaussianHead:
    """`log_prob` chooses the samples, and the other methods then speak of those."""

    def __init__(self, head: Head, samples: Samples, gradient: Gradient) -> None:
        self._spread, self._raw = head.spread, values(head.raw_std)
        self._gradient = gradient[head.raw_std] if head.spread.learn_std else None
        self._action = values(samples.action[0])
        self._old = [values(tensor[0]) for tensor in samples.old.tensors()]
        self._constant = len(self._raw) * math.log(2 * math.pi) / 2
        self._halves = np.full(len(self._raw), -0.5, np.float32)

    def log_prob(self, mean: Array, index: Array) -> Array:
        self._log_std, self._by_raw = log_std_of(self._spread, self._raw)
        self._precision = np.exp(-self._log_std)
        self._z = (self._action.take(index, 0) - mean) * self._precision
        self._square = self._z * self._z
        return self._square.dot(self._halves) - (sum(self._log_std.tolist()) + self._constant)

    def kl(self, mean: Array, index: Array) -> Array:
        old_mean, old_log_std = (array[index] for array in self._old)
        log_ratio, z = old_log_std - self._log_std, (old_mean - mean) * self._precision
        return ((np.expm1(2 * log_ratio) + z * z) / 2 - log_ratio).sum(1)

    def back(self, in_log_prob: Array, share: Array, entropy_coeff: float) -> Array:
        """The slope in the output, of a loss from which the mean entropy is also subtracted."""
        if self._gradient is not None:
            in_log_std = in_log_prob.dot(self._square - 1) - entropy_coeff
            self._gradient[:] = in_log_std * self._by_raw
        return in_log_prob[:, None] * self._z * self._precision


class CategoricalHead:
    """Likewise, for one choice."""

    def __init__(self, head: Head, samples: Samples, gradient: Gradient) -> None:
        self._action = values(samples.action[0].long())
        self._old = values(samples.old.tensors()[0][0, :, 0])
        self._options = np.arange(head.actions.n_features)

    def log_prob(self, logits: Array, index: Array) -> Array:
        logits = logits - logits.max(1, keepdims=True)
        self._log_probs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        self._chosen = self._action.take(index, 0) == self._options
        return self._log_probs[self._chosen]

    def kl(self, logits: Array, index: Array) -> Array:
        old = self._old[index]
        return (np.exp(old) * (old - self._log_probs)).sum(1)

    def back(self, in_log_prob: Array, share: Array, entropy_coeff: float) -> Array:
        probs = np.exp(self._log_probs)
        slope = in_log_prob[:, None] * (self._chosen - probs)
        if entropy_coeff:
            terms = probs * self._log_probs
            slope += entropy_coeff * share[:, None] * (terms - probs * terms.sum(1, keepdims=True))
        return slope
