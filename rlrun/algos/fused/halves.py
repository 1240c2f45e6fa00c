"""A heavy minibatch in two threads. Its loss is a mean, and so is its gradient."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from rlrun.algos.on_policy import Samples
from rlrun.nets.fused.threads import in_two_threads
from rlrun.nets.normalizers import CHUNK
from rlrun.types import Metrics


class MinibatchResult(NamedTuple):
    """Of the policy on a minibatch."""

    gradients: tuple[Tensor, ...]
    kl: float
    metrics: Metrics


def in_halves(
    evaluate: Callable[[Samples], MinibatchResult], minibatch: Samples, *, threads: bool = True
) -> MinibatchResult:
    """Halved again until each piece is small, which is quicker and bounds the memory."""
    middle = len(minibatch) // 2
    if not middle or minibatch.observation.numel() <= CHUNK:
        return evaluate(minibatch)
    halves = minibatch.select(slice(middle)), minibatch.select(slice(middle, None))
    first, second = in_two_threads(
        partial(in_halves, evaluate, threads=False), halves, heavy=threads
    )
    share = float(halves[1].weight.sum() / minibatch.weight.sum())

    def mean(a: float, b: float) -> float:
        return a + share * (b - a)

    return MinibatchResult(
        torch._foreach_lerp(first.gradients, second.gradients, share),
        mean(first.kl, second.kl),
        {name: mean(value, second.metrics[name]) for name, value in first.metrics.items()},
    )
