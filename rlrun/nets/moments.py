"""Running means and variances."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.types import Array

EPSILON = 1e-8
_ROUNDING = 1e-13  # of the squared mean: the variance of a constant that wobbles in float32
_NEGLIGIBLE = 1e-26


class Moments(nn.Module):
    """The mean and variance of all the values seen so far. Until then, 0 and 1."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    epsilon: Tensor | None  # in place of EPSILON, if some values come in tiny units

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))
        self.register_buffer("epsilon", None)
        self.register_load_state_dict_pre_hook(_expect_epsilon)
        self._arrays = np.zeros(size, np.float32), np.ones(size, np.float32)

    def update(self, values: Tensor) -> None:
        """Take in values [N, size], by the pairwise formula of Chan, Golub and LeVeque."""
        size, values = len(values), values.double()
        new_mean = values.mean(0) if size > 1 else values[0]
        new_variance = (values - new_mean).square().mean(0) if size > 1 else 0.0
        count, mean, variance, new_mean, new_variance = map(
            _quickest, (self.count, self.mean, self.variance, new_mean, new_variance)
        )
        count += size
        share, shift = 1 / count * size, new_mean - mean
        mean += share * shift
        variance += share * (new_variance - variance + (1 - share) * shift**2)

    def fit_epsilon(self) -> None:
        """Lower it for values that vary so little that EPSILON would flatten them."""
        varies = self.variance > _ROUNDING * self.mean**2 + _NEGLIGIBLE
        tiny = varies & (self.variance < EPSILON)
        self.epsilon = self.variance.where(tiny, EPSILON) if tiny.any() else None

    def standardiser(self) -> tuple[Tensor, Tensor]:
        """The float32 (shift, scale) that take values to mean 0 and variance 1."""
        epsilon = EPSILON if self.epsilon is None else self.epsilon
        return self.mean.float(), (self.variance + epsilon).rsqrt().float()

    def standardiser_arrays(self) -> tuple[Array, Array]:
        """The same for NumPy. Each call refills one pair of arrays, for all who hold them."""
        for array, tensor in zip(self._arrays, self.standardiser(), strict=True):
            array[:] = tensor.numpy(force=True)
        return self._arrays


def _quickest(value: Tensor | float) -> Any:
    """A NumPy view, where there is one: SAC and TD3 update the moments at every step."""
    return value.numpy() if isinstance(value, Tensor) and value.device.type == "cpu" else value


def _expect_epsilon(moments: Moments, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """torch neither saves nor loads a buffer that is None."""
    moments.epsilon = torch.empty_like(moments.variance) if f"{prefix}epsilon" in state else None
