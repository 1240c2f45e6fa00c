"""From observation rows to what networks take in."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlrun.envs.observations import Image, ObservationCodec
from rlrun.nets.moments import Moments
from rlrun.types import Array

CLIP = 10.0  # standard deviations
CHUNK = 2**21  # values of observation that go through a network at once, where it can be split


def per_chunk(size: int) -> int:
    """How many rows or sequences, of `size` values each, to take at once."""
    return max(1, CHUNK // size)


class Inputs(NamedTuple):
    vector: Tensor  # [..., V]
    images: list[Tensor]  # each [..., C, H, W]

    def flat(self) -> Tensor:
        """Everything as one vector."""
        if not self.images:
            return self.vector
        return torch.cat([*(image.flatten(-3) for image in self.images), self.vector], -1)


class Preprocessor(nn.Module):
    """Unpacks rows and normalises them. A policy and its baseline share one.

    Each value of the vector has statistics of its own, and so has each channel of an image.
    """

    def __init__(self, codec: ObservationCodec, normalize: bool) -> None:
        super().__init__()
        self.codec, self.normalize = codec, normalize
        self.vector_size = codec.vector_size
        self.image_shapes = [image.shape for image in codec.images]
        self.flat_size = self.vector_size + sum(map(math.prod, self.image_shapes))
        self.vector_moments = Moments(self.vector_size)
        self.image_moments = nn.ModuleList(Moments(shape[0]) for shape in self.image_shapes)

    @property
    def device(self) -> torch.device:
        """Where the networks are."""
        return self.vector_moments.count.device

    def tensor(self, array: Array) -> Tensor:
        """On that device."""
        return torch.from_numpy(array).to(self.device)

    def forward(self, rows: Tensor, *, channels_last: bool = False) -> Inputs:
        """`channels_last` lays images out in memory as convolutions read them fastest."""
        vector, images = self._unpack(rows, channels_last)
        if self.normalize:
            vector = _standardise(vector, self.vector_moments)
            images = [
                _standardise(image.movedim(-3, -1), moments).movedim(-1, -3)
                for image, moments in zip(images, self._image_moments(), strict=True)
            ]
        return Inputs(vector, images)

    def mask(self, rows: Tensor) -> Tensor | None:
        """[..., options]: which discrete actions are allowed, if the environment says."""
        return self._floats(rows)[..., self.codec.mask] != 0 if self.codec.masked else None

    def update(self, rows: Tensor) -> None:
        """Add rows [N, D] to the statistics."""
        if not self.normalize:
            return
        for part in rows.split(per_chunk(self.flat_size)):
            vector, images = self._unpack(part.to(self.device))
            self.vector_moments.update(vector)
            for image, moments in zip(images, self._image_moments(), strict=True):
                moments.update(image.movedim(-3, -1).flatten(0, -2))

    def _image_moments(self) -> list[Moments]:
        return [moments for moments in self.image_moments if isinstance(moments, Moments)]

    def _unpack(self, rows: Tensor, channels_last: bool = False) -> Inputs:
        floats = self._floats(rows)

        def pixels(image: Image) -> Tensor:
            values = (rows if image.in_bytes else floats)[..., image.columns]
            values = values.unflatten(-1, image.shape)
            if channels_last:
                values = torch.stack(values.unbind(-3), -1).movedim(-1, -3)
            return values.float().div_(255) if image.in_bytes else values

        return Inputs(floats[..., self.codec.vector], list(map(pixels, self.codec.images)))

    def _floats(self, rows: Tensor) -> Tensor:
        return rows[..., self.codec.n_bytes :].view(torch.float32) if self.codec.n_bytes else rows


def _standardise(values: Tensor, moments: Moments) -> Tensor:
    shift, scale = moments.standardiser()
    return ((values - shift) * scale).clamp(-CLIP, CLIP)
