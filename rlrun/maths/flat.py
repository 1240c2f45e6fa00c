"""A network's parameters as one vector."""

from collections.abc import Sequence

import torch
from torch import Tensor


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
    """Copy in place, since the alignment of a parameter's storage can change a result's bits."""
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
