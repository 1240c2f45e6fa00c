"""Full-batch minimisation."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import torch
from torch import Tensor

from rlrun.maths.flat import assign, flatten


def minimise(loss: Callable[[], Tensor], parameters: Sequence[Tensor], iterations: int) -> float:
    """Move `parameters` to the lowest point that L-BFGS finds, and return the loss there."""
    optimizer = torch.optim.LBFGS(parameters, max_iter=iterations, line_search_fn="strong_wolfe")
    lowest, best = math.inf, flatten(parameters)

    def evaluate() -> Tensor:
        nonlocal lowest, best
        value = loss()
        gradients = torch.autograd.grad(value, parameters, materialize_grads=True)
        if not (value.isfinite() and flatten(gradients).isfinite().all()):
            raise OverflowError  # torch's line search cannot come back from there
        if value < lowest:
            lowest, best = value.item(), flatten(parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        return value.detach()

    with suppress(OverflowError):
        optimizer.step(evaluate)
    assign(parameters, best)
    return lowest
