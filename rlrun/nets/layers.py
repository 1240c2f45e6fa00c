"""Linear layers, activations and how their weights start."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeVar

from torch import nn

Activation = Literal["tanh", "relu", "leaky_relu", "elu", "silu", "gelu"]
Init = Literal["orthogonal", "xavier", "kaiming", "torch"]

ACTIVATIONS: dict[str, type[nn.Module]] = {
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
}
Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def initialised(layer: Layer, init: Init, output_gain: float | None = None) -> Layer:
    """`layer` with new weights. An output layer's are multiplied by `output_gain`."""
    match init:
        case "orthogonal":
            nn.init.orthogonal_(layer.weight, 2**0.5 if output_gain is None else 1.0)
        case "xavier":
            nn.init.xavier_uniform_(layer.weight)
        case "kaiming":
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
    if layer.bias is not None and (init != "torch" or output_gain is not None):
        nn.init.zeros_(layer.bias)
    if output_gain is not None:
        layer.weight.data *= output_gain
    return layer


def mlp(sizes: Sequence[int], activation: Activation, init: Init) -> nn.Sequential:
    """Hidden layers from `sizes[0]` inputs, with the activation after each."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layers += [initialised(nn.Linear(inputs, outputs), init), ACTIVATIONS[activation]()]
    return nn.Sequential(*layers)
