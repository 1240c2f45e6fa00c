"""Batch renormalisation: Ioffe (2017), as CrossQ uses it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn

MOMENTUM, EPSILON = 0.01, 1e-3
WARMUP = 100_000  # passes, for which it is plain batch normalisation
_MOST_RATIO, _MOST_OFFSET = 3.0, 5.0

_on_batch: ContextVar[bool] = ContextVar("on_batch", default=False)


@contextmanager
def batch_statistics() -> Iterator[None]:
    """Meanwhile layers use each batch's statistics, and move their running ones towards those."""
    token = _on_batch.set(True)
    try:
        yield
    finally:
        _on_batch.reset(token)


class BatchRenorm(nn.Module):
    """Over the last axis but one. `shape` is [F], or [n, 1, F] for n networks side by side."""

    mean: Tensor
    variance: Tensor
    passes: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.scale, self.shift = nn.Parameter(torch.ones(shape)), nn.Parameter(torch.zeros(shape))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))
        self.register_buffer("passes", torch.zeros((), dtype=torch.int64))

    def forward(self, x: Tensor) -> Tensor:
        running_std = (self.variance + EPSILON).sqrt()
        if not _on_batch.get():
            return (x - self.mean) * (self.scale / running_std) + self.shift
        centred = x - (mean := x.mean(-2, keepdim=True))
        variance = centred.square().sum(-2, keepdim=True) / max(1, x.shape[-2] - 1)
        std = (variance + EPSILON).sqrt()
        with torch.no_grad():
            warm = self.passes > WARMUP
            ratio = (std / running_std).clamp(1 / _MOST_RATIO, _MOST_RATIO).where(warm, 1)
            offset = ((mean - self.mean) / running_std).clamp(-_MOST_OFFSET, _MOST_OFFSET) * warm
            self.mean.lerp_(mean.view_as(self.mean), MOMENTUM)
            self.variance.lerp_(variance.view_as(self.variance), MOMENTUM)
            self.passes.add_(1)
        return centred * (self.scale * ratio / std) + (self.scale * offset + self.shift)
