"""Independent random streams, all derived from a run's one seed."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What a stream is for. The numbers fix every run's results, so they never change."""

    GLOBAL = 0
    WEIGHTS = 1
    LEARNER = 2
    EVALUATION = 3
    EPISODE = 4
    ACTION_NOISE = 5


def derive_seed(seed: int, stream: Stream, *indices: int) -> int:
    """A seed of 31 bits, which every simulator accepts."""
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *indices)).generate_state(1)[0] >> 1)


def derive_rng(seed: int, stream: Stream, *indices: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, *indices)))
