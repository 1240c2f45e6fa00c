"""The natural gradient and its line search, over flat parameter vectors."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from rlrun.maths.flat import assign, flatten

Product = Callable[[Tensor], Tensor]


def conjugate_gradient(product: Product, b: Tensor, iterations: int) -> Tensor:
    """Solve A x = b for a positive-definite A, given only `product(v) = A v`."""
    x = torch.zeros_like(b)
    residual, direction = b.clone(), b.clone()
    error = residual @ residual
    tolerance = 1e-10 * error
    for _ in range(iterations):
        if error <= tolerance:
            break
        image = product(direction)
        curvature = direction @ image
        if curvature <= 0:  # rounding, in a direction where A is all but singular
            break
        x += error / curvature * direction
        residual -= error / curvature * image
        error, previous_error = residual @ residual, error
        direction = residual + error / previous_error * direction
    return x


def natural_step(fisher: Product, gradient: Tensor, max_kl: float, iterations: int) -> Tensor:
    """The step s that maximises g.s subject to s.F s / 2 <= max_kl."""
    direction = conjugate_gradient(fisher, gradient, iterations)
    curvature = direction @ fisher(direction)
    if curvature <= 0:
        return torch.zeros_like(gradient)
    return direction * torch.sqrt(2 * max_kl / curvature)


def backtrack(accept: Callable[[float], bool], ratio: float, tries: int) -> float:
    """The first scale of 1, ratio, ratio^2, ... that `accept` takes, or 0 if it takes none."""
    return next((ratio**k for k in range(tries) if accept(ratio**k)), 0.0)


def line_search(
    parameters: Sequence[Tensor], step: Tensor, good: Callable[[], bool], ratio: float, tries: int
) -> float:
    """Move `parameters` as far along `step` as `good` allows, and return that scale.

    With no tries, the whole step is taken untested.
    """
    start = flatten(parameters)

    def accept(scale: float) -> bool:
        assign(parameters, start + scale * step)
        return good()

    scale = backtrack(accept, ratio, tries) if tries else 1.0
    assign(parameters, start + scale * step if scale else start)
    return scale
