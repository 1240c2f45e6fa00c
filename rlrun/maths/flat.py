"""A network's parameters as one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """A copy, outside the autograd graph."""
    return torch.cat([tensor.detach().reshape(-1) for tensor in tensors])


@torch.no_grad()
def assign(parameters: Sequence[Tensor], vector: Tensor) -> None:
    """Copy in place, since the alignment of a parameter's storage can change a result's bits."""
    pieces = vector.split([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.copy_(piece.view_as(parameter))


def flat_gradient(
    output: Tensor, parameters: Sequence[Tensor], *, differentiable: bool = False
) -> Tensor:
    """The graph is kept, so that it can be differentiated again."""
    gradients = torch.autograd.grad(
        output, parameters, retain_graph=True, create_graph=differentiable, materialize_grads=True
    )
    return torch.cat([gradient.reshape(-1) for gradient in gradients])
