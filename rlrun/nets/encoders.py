"""From inputs to features: convolutions on each image, if asked for, and then an MLP."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeVar

import torch
from torch import Tensor, nn

from rlrun.nets.normalizers import Inputs, Preprocessor
from rlrun.nets.renorm import BatchRenorm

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


def mlp(
    sizes: Sequence[int],
    activation: Activation,
    init: Init,
    *,
    layer_norm: bool = False,
    batch_norm: bool = False,
) -> nn.Sequential:
    """Hidden layers from `sizes[0]` inputs, with the activation after each.

    Layer normalisation comes before it. Batch normalisation comes after it, and on the input.
    """
    layers: list[nn.Module] = [BatchRenorm(sizes[0])] if batch_norm else []
    for inputs, outputs in pairwise(sizes):
        layers.append(initialised(nn.Linear(inputs, outputs), init))
        layers += [nn.LayerNorm(outputs)] if layer_norm else []
        layers.append(ACTIVATIONS[activation]())
        layers += [BatchRenorm(outputs)] if batch_norm else []
    return nn.Sequential(*layers)


Convolutions = Literal["nature", "impala"]
_NATURE = [(32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0)]  # channels, kernel, stride, padding
_NATURE_SMALLEST = 36  # pixels a side that those layers need
_NATURE_FOR_SMALL = [(32, 3, 1, 1), (64, 3, 2, 1), (64, 3, 2, 1)]


class Encoder(nn.Module):
    def __init__(
        self,
        inputs: Preprocessor,
        *,
        cnn: Convolutions | None,
        hidden_sizes: Sequence[int],
        activation: Activation,
        init: Init,
        extra_size: int = 0,
        layer_norm: bool = False,
        batch_norm: bool = False,
    ) -> None:
        super().__init__()
        make = {"nature": _nature, "impala": _impala, None: lambda *_: nn.Flatten()}[cnn]
        self.cnns = nn.ModuleList(make(shape, init) for shape in inputs.image_shapes)
        size = inputs.vector_size + extra_size
        for network, shape in zip(self.cnns, inputs.image_shapes, strict=True):
            size += network(torch.zeros(1, *shape)).numel()
        sizes = [size, *hidden_sizes]
        self.mlp = mlp(sizes, activation, init, layer_norm=layer_norm, batch_norm=batch_norm)
        self.size: int = sizes[-1]

    def forward(self, inputs: Inputs, *extra: Tensor) -> Tensor:
        """Inputs with any leading dimensions, and `extra_size` more values -> [..., size]."""
        parts = [
            network(image.flatten(0, -4)).unflatten(0, image.shape[:-3])
            for network, image in zip(self.cnns, inputs.images, strict=True)
        ]
        parts += [inputs.vector, *extra]
        return self.mlp(torch.cat(parts, -1) if len(parts) > 1 else parts[0])


def convolutions_to_match(network: nn.Module) -> Convolutions | None:
    """For a network that learns beside this one. It may be a user's, so its layers are searched."""
    return "nature" if any(isinstance(part, nn.Conv2d) for part in network.modules()) else None


def _nature(shape: tuple[int, int, int], init: Init) -> nn.Module:
    """Mnih et al. (2015), Human-level control through deep reinforcement learning."""
    layers: list[nn.Module] = []
    channels = shape[0]
    plan = _NATURE if min(shape[1:]) >= _NATURE_SMALLEST else _NATURE_FOR_SMALL
    for outputs, kernel, stride, padding in plan:
        convolution = nn.Conv2d(channels, outputs, kernel, stride, padding)
        layers += [initialised(convolution, init), nn.ReLU(inplace=True)]
        channels = outputs
    return nn.Sequential(*layers, nn.Flatten())


def _impala(shape: tuple[int, int, int], init: Init) -> nn.Module:
    """Espeholt et al. (2018), IMPALA: the larger network of figure 3."""
    layers: list[nn.Module] = []
    channels = shape[0]
    for outputs in (16, 32, 32):
        layers += [
            initialised(nn.Conv2d(channels, outputs, 3, padding=1), init, output_gain=1.0),
            nn.MaxPool2d(3, stride=2, padding=1),
            _Residual(outputs, init),
            _Residual(outputs, init),
        ]
        channels = outputs
    return nn.Sequential(*layers, nn.ReLU(), nn.Flatten())


class _Residual(nn.Module):
    def __init__(self, channels: int, init: Init) -> None:
        super().__init__()
        self.first = initialised(nn.Conv2d(channels, channels, 3, padding=1), init)
        # Starting small keeps six blocks in a row from inflating the features.
        self.second = initialised(nn.Conv2d(channels, channels, 3, padding=1), init, 0.25)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(self.first(x.relu()).relu())
