"""Keeping only the newest frame of each stack of images, since the others are in earlier rows."""

import numpy as np

from rlrun.envs.spaces.observations import ObservationCodec
from rlrun.types import Array


class Frames:
    """Turns rows into shorter ones, and back. With nothing stacked, they stay as they are."""

    def __init__(self, codec: ObservationCodec, stack: int) -> None:
        images = {image.path: image for view in codec.views for image in view.images}.values()
        stacked = sorted(
            (image.columns.start, image.columns.stop)
            for image in images
            if image.in_bytes and image.declared[0] == stack > 1
            if len(image.declared) == 4 or not image.channels_last
        )
        if codec.in_trials:  # whose episodes begin within what a batch shows as one
            stacked = []
        self.stack, self._row = stack if stacked else 1, codec.empty()
        # Each stretch of a row: where it lies there, how many frames it has, and its short place.
        self._pieces: list[tuple[slice, int, slice]] = []
        end = self.size = 0
        for start, stop in [*stacked, (codec.size, codec.size)]:
            for piece, count in (slice(end, start), 1), (slice(start, stop), stack):
                if width := (piece.stop - piece.start) // count:
                    self._pieces.append((piece, count, slice(self.size, self.size + width)))
                    self.size += width
            end = stop

    def short(self, rows: Array, age: int = 0) -> Array:
        """Of rows [N, D], with the frame that is `age` steps old."""
        if self.stack == 1:
            return rows
        frames = (rows[:, piece].reshape(len(rows), n, -1) for piece, n, _ in self._pieces)
        return np.concatenate([x[:, max(0, x.shape[1] - 1 - age)] for x in frames], axis=1)

    def whole(self, short: Array) -> Array:
        """Rows [N, D], from the short ones [N, stack, size] of their last steps, oldest first."""
        rows = np.empty((len(short), *self._row.shape), self._row.dtype)
        for piece, count, place in self._pieces:
            rows[:, piece] = short[:, -count:, place].reshape(len(rows), -1)
        return rows
