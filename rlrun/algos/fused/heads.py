"""A policy's distribution on a minibatch of columns, with the derivatives that PPO needs.

`log_prob` comes first, and the other methods then speak of the same samples.
"""

import math

import numpy as np
from torch import Tensor

from rlrun.algos.on_policy import Samples
from rlrun.nets.fused.dense import values
from rlrun.nets.fused.packed import Packed
from rlrun.nets.fused.std import log_std_of
from rlrun.nets.heads import Head
from rlrun.types import Array


def old_log_probs(samples: Samples) -> Tensor:
    """[N, options], of a policy that makes one choice."""
    return vars(samples.old)["log_probs"][0, :, 0]


class GaussianHead:
    """For continuous actions. A learned std is the network's one loose column."""

    def __init__(self, head: Head, samples: Samples, network: Packed) -> None:
        self._std_config, size = head.std_config, head.actions.size
        fixed = values(head.raw_std)[:, None]
        self._raw, self._gradient = network.loose[0] if network.loose else (fixed, fixed.copy())
        self._old = [values(tensor[0]).T for tensor in vars(samples.old).values()]
        self._constant = size * math.log(2 * math.pi) / 2
        self._halves = np.full(size, -0.5, np.float32)

    @staticmethod
    def encode(samples: Samples) -> Tensor:
        """The actions, as `log_prob` takes them once they are columns."""
        return samples.action[0]

    def log_prob(self, mean: Array, action: Array) -> Array:
        self._log_std, self._by_raw = log_std_of(self._std_config, self._raw)
        self._std = np.exp(self._log_std)
        self._z = (action - mean) / self._std
        self._square = self._z * self._z
        return self._halves.dot(self._square) - (math.fsum(self._log_std.flat) + self._constant)

    def kl(self, mean: Array, index: Array) -> Array:
        old_mean, old_log_std = (array[:, index] for array in self._old)
        log_ratio, z = old_log_std - self._log_std, (old_mean - mean) / self._std
        return ((np.expm1(2 * log_ratio) + z * z) / 2 - log_ratio).sum(0)

    def back(self, in_log_prob: Array, share: Array, entropy_coeff: float) -> Array:
        """The grad in the output, of a loss from which the mean entropy is also subtracted."""
        in_log_std = self._square.dot(in_log_prob) - (sum(in_log_prob.tolist()) + entropy_coeff)
        np.multiply(in_log_std[:, None], self._by_raw, self._gradient)
        return self._z * in_log_prob / self._std


class CategoricalHead:
    """For one choice, with the same methods as `GaussianHead`."""

    def __init__(self, head: Head, samples: Samples, network: Packed) -> None:
        self._old = values(old_log_probs(samples)).T
        self._ones = np.ones(len(self._old), np.float32)

    @staticmethod
    def encode(samples: Samples) -> Tensor:
        log_probs = old_log_probs(samples)
        return log_probs.new_zeros(log_probs.shape).scatter(1, samples.action[0].long(), 1)

    def log_prob(self, logits: Array, one_hot: Array) -> Array:
        logits = logits - np.maximum.reduce(logits)
        self._log_probs = logits - np.log(self._ones.dot(np.exp(logits)))
        self._one_hot = one_hot
        return self._ones.dot(self._log_probs * one_hot)

    def kl(self, logits: Array, index: Array) -> Array:
        old = self._old[:, index]
        return self._ones.dot(np.exp(old) * (old - self._log_probs))

    def back(self, in_log_prob: Array, share: Array, entropy_coeff: float) -> Array:
        probs = np.exp(self._log_probs)
        grad = in_log_prob * (self._one_hot - probs)
        if entropy_coeff:
            terms = probs * self._log_probs
            grad += entropy_coeff * share * (terms - probs * self._ones.dot(terms))
        return grad
