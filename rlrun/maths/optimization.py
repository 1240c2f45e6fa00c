"""Optimisation over flat parameter vectors: the natural gradient, L-BFGS and schedules."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import torch
from torch import Tensor

Product = Callable[[Tensor], Tensor]  # v -> A v, for some matrix A
Accept = Callable[[], bool]  # whether the parameters may stay where they are now
Schedule = Literal["constant", "linear", "cosine", "auto"]  # no part is built with the last


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """A copy, outside the autograd graph."""
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


def shaped_like(parameters: Sequence[Tensor], vector: Tensor) -> list[Tensor]:
    """Views of `vector` [..., P], one for each parameter: [..., *its shape]."""
    pieces = vector.split([parameter.numel() for parameter in parameters], -1)
    return [
        piece.view((*vector.shape[:-1], *parameter.shape))
        for parameter, piece in zip(parameters, pieces, strict=True)
    ]


@torch.no_grad()
def assign(parameters: Sequence[Tensor], vector: Tensor) -> None:
    """Copy in place, since the alignment of a parameter's storage can change the rounding."""
    for parameter, piece in zip(parameters, shaped_like(parameters, vector), strict=True):
        parameter.copy_(piece)


def flat_gradient(
    output: Tensor, parameters: Sequence[Tensor], *, differentiable: bool = False
) -> Tensor:
    """The graph is kept, so that it can be differentiated again."""
    gradients = torch.autograd.grad(
        output, parameters, retain_graph=True, create_graph=differentiable, materialize_grads=True
    )
    return torch.cat([gradient.reshape(-1) for gradient in gradients])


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


def line_search(
    parameters: Sequence[Tensor], step: Tensor, accept: Accept, ratio: float, tries: int
) -> float:
    """Move `parameters` by the first of 1, ratio, ratio^2, ... times `step` that is accepted.

    Returns that scale, or 0 if there is none. With no tries, the whole step is taken untested.
    """
    start = flatten(parameters)
    for k in range(max(tries, 1)):
        assign(parameters, start + ratio**k * step)
        if not tries or accept():
            return ratio**k
    assign(parameters, start)
    return 0.0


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


def scheduled(value: float, schedule: Schedule, progress: Any) -> Any:
    """`value` at progress 0; by progress 1, a linear or cosine schedule has taken it to 0."""
    match schedule:
        case "constant":
            return value
        case "linear":
            return value * (1 - progress)
        case "cosine":
            cos = torch.cos if isinstance(progress, Tensor) else math.cos
            return value * (1 + cos(math.pi * progress)) / 2
