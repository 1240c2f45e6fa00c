"""Running means and variances."""

import torch
from torch import Tensor, nn

EPSILON = 1e-8


class Moments(nn.Module):
    """The mean and variance of all the values seen so far. Until then, 0 and 1."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))

    def update(self, values: Tensor) -> None:
        """Take in values [N, size], by the pairwise formula of Chan, Golub and LeVeque."""
        values = values.double()
        mean = values.mean(0)
        variance = (values - mean).square().mean(0)
        self.count += len(values)
        share, shift = len(values) / self.count, mean - self.mean
        self.mean += share * shift
        self.variance += share * (variance - self.variance + (1 - share) * shift**2)

    def standardiser(self) -> tuple[Tensor, Tensor]:
        """The float32 (shift, scale) that take values to mean 0 and variance 1."""
        return self.mean.float(), (self.variance + EPSILON).rsqrt().float()
