"""Three ways to represent a return by K numbers: its mean, its quantiles, or a histogram.

Each `loss` takes predictions [N, K], the next state's [N, K], and a reward and a discount [N]. It
gives each sample's loss [N], and the error [N] that sets its priority.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


def huber(error: Tensor) -> Tensor:
    inner = error.clamp(-1, 1)
    return inner * (error - inner / 2)


def quantile_loss(quantiles: Tensor, targets: Tensor) -> Tensor:
    """Dabney et al. (2018): [..., K] and [..., J] -> the mean over all their pairs [...].

    Its gradient is written out, since autograd's would go over the pairs several more times.
    """
    count = quantiles.shape[-1]
    with torch.no_grad():
        levels = (torch.arange(count, device=quantiles.device) + 0.5) / count
        error = targets[..., None] - quantiles[..., None, :]
        weight = torch.where(error < 0, 1 - levels, levels)
        loss, slope = (weight * huber(error)).mean(-2), (weight * error.clamp(-1, 1)).mean(-2)
    return (loss - slope * (quantiles - quantiles.detach())).mean(-1)


class Expectation:
    """Mnih et al. (2015)."""

    size = 1

    def mean(self, values: Tensor) -> Tensor:
        return values[..., 0]

    def loss(
        self, values: Tensor, after: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        error = reward + discount * after[:, 0] - values[:, 0]
        return huber(error), error


@dataclass(frozen=True)
class Quantiles:
    """Dabney et al. (2018), Distributional reinforcement learning with quantile regression."""

    size: int

    def mean(self, values: Tensor) -> Tensor:
        return values.mean(-1)

    def loss(
        self, values: Tensor, after: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        targets = reward[:, None] + discount[:, None] * after
        return self.size * quantile_loss(values, targets), (targets - values).mean(-1)


@dataclass(frozen=True)
class Histogram:
    """C51, of Bellemare et al. (2017): logits over evenly spaced values from `low` to `high`."""

    size: int
    low: float
    high: float

    def _atoms(self, like: Tensor) -> Tensor:
        return self.low + self._spacing * torch.arange(self.size, device=like.device)

    @property
    def _spacing(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    def mean(self, values: Tensor) -> Tensor:
        return (values.log_softmax(-1).exp() * self._atoms(values)).sum(-1)

    def loss(
        self, values: Tensor, after: Tensor, reward: Tensor, discount: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each moved atom shares its probability between the two that it falls between."""
        atoms = self._atoms(values)
        moved = (reward[:, None] + discount[:, None] * atoms).clamp(self.low, self.high)
        shares = (1 - (moved[..., None] - atoms).abs() / self._spacing).clamp(min=0)
        target = (shares * after.log_softmax(-1).exp()[..., None]).sum(1)
        cross_entropy = -(target * values.log_softmax(-1)).sum(-1)
        return cross_entropy, cross_entropy


Values = Expectation | Quantiles | Histogram
