"""Somewhere for NumPy to write a gradient, and for an optimizer to read it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rlrun.maths.optimization import shaped_like
from rlrun.types import Array


class Gradient:
    """One vector, seen whole, as a tensor for each parameter, or as an array for any one."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        whole = torch.zeros(sum(parameter.numel() for parameter in parameters))
        self.vector, self.tensors = whole.numpy(), shaped_like(parameters, whole)
        self._arrays = {p: part.numpy() for p, part in zip(parameters, self.tensors, strict=True)}

    def __getitem__(self, parameter: Tensor) -> Array:
        return self._arrays[parameter]
