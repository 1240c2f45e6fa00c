"""Fitting values by squared error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from torch import Tensor, nn

from rlrun.nets.fused.packed import packed
from rlrun.nets.optimizer import Optimizer
from rlrun.types import Array


def errors(
    prediction: Array, target: Array, old: Array, clip_range: float | None
) -> tuple[Array, Array]:
    """What `baseline.squared_error` squares and halves, and the derivative of that result."""
    error = prediction - target
    if clip_range is None:
        return error, error
    change = prediction - old
    clipped = old + change.clip(-clip_range, clip_range) - target
    held = (np.abs(change) > clip_range) & (np.abs(clipped) > np.abs(error))
    return np.where(held, clipped, error), error * ~held


@contextmanager
def fitting(
    optimizer: Optimizer,
    mlp: nn.Sequential,
    output: nn.Linear,
    table: Array,
    clip_range: float | None,
) -> Iterator[Callable[[Tensor], float]]:
    """A step on some of the `columns` of inputs, targets and old values. It returns the loss."""
    with packed(optimizer, mlp, [output], []) as network:

        def step(index: Tensor) -> float:
            rows = table.take(index.numpy(), 1)
            error, grad = errors(network(rows[:-2])[0], rows[-2], rows[-1], clip_range)
            network.learn(grad[None] / len(error))
            optimizer.apply_flat_gradient()
            return float(error.dot(error)) / (2 * len(error))

        yield step
