"""From observation rows to what networks take in."""

import logging
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.observations import Image, ObservationCodec
from rlrun.maths.outliers import Outliers
from rlrun.nets.moments import Moments
from rlrun.types import Array

log = logging.getLogger(__name__)

CLIP = 10.0  # standard deviations
CHUNK = 2**21  # values of observation that go through a network at once, where it can be split
_WILD = 100.0  # times a value's scale
_FORGIVEN_AFTER = 10_000  # rows, so that faults which keep coming, but rarely, never pass for real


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
    Rows that hold a wild reading are left out of those.
    """

    def __init__(self, codec: ObservationCodec, normalize: bool) -> None:
        super().__init__()
        self.codec, self.normalize = codec, normalize
        self.vector_size = codec.vector_size
        self.image_shapes = [image.shape for image in codec.images]
        self.flat_size = self.vector_size + sum(map(math.prod, self.image_shapes))
        self.vector_moments = Moments(self.vector_size)
        self.image_moments = nn.ModuleList(Moments(shape[0]) for shape in self.image_shapes)
        self.outliers = [Outliers(self.vector_size, factor=_WILD)] + [
            Outliers(image.shape[0], factor=_WILD, about_zero=True)
            for image in codec.images
            if not image.in_bytes
        ]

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
        count, size = int(self.vector_moments.count), per_chunk(self.flat_size)
        rows = self._screen(rows)
        for start in range(0, len(rows), size):
            vector, images = self._unpack(rows[start : start + size].to(self.device))
            self.vector_moments.update(vector)
            for image, moments in zip(images, self._image_moments(), strict=True):
                moments.update(image.movedim(-3, -1).flatten(0, -2))
        if not count:  # and never again, which would change what the weights mean
            for moments in self.vector_moments, *self._image_moments():
                moments.fit_epsilon()
        if count % _FORGIVEN_AFTER + len(rows) >= _FORGIVEN_AFTER:
            for outliers in self.outliers:
                outliers.forget_wild()

    def readings(self, rows: Tensor) -> list[Array]:
        """What each of `outliers` judges in rows [N, D]: the vector, and then the root mean square
        of each channel of an image of floats."""
        floats = self.codec.floats(rows.numpy(force=True))
        channels = [
            floats[:, image.columns].reshape(len(rows), image.shape[0], -1)
            for image in self.codec.images
            if not image.in_bytes
        ]
        squares = (np.einsum("ncp,ncp->nc", x, x, dtype=float) / x.shape[2] for x in channels)
        return [floats[:, self.codec.vector], *map(np.sqrt, squares)]

    def _screen(self, rows: Tensor) -> Tensor:
        """The rows without a wild reading."""
        wild = np.zeros(len(rows), bool)
        for part, readings in enumerate(self.readings(rows)):
            found, spoiled = self.outliers[part].screen(readings)
            wild |= found
            if spoiled.any():
                self._repair(part, spoiled)
        return rows[torch.from_numpy(~wild)] if wild.any() else rows

    def _repair(self, part: int, spoiled: Array) -> None:
        """A huge term cannot be taken out of a sum again, so these get a rough estimate."""
        log.warning(
            "An earlier observation has turned out to be wild, at index %d. The running "
            "statistics of that value are estimated anew.",
            spoiled.argmax(),
        )
        images = zip(self._image_moments(), self.codec.images, strict=True)
        moments = [self.vector_moments, *(own for own, image in images if not image.in_bytes)][part]
        outliers, columns = self.outliers[part], self.tensor(spoiled)
        moments.mean[columns] = self.tensor(outliers.centre[spoiled])
        moments.variance[columns] = self.tensor(outliers.scale[spoiled] / 2) ** 2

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
