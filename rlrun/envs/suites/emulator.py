"""ALE's environment, with a quick seeded reset and its true frame rate."""

import functools
import struct
from collections import ChainMap
from typing import Any

import numpy as np
from ale_py import ALEState
from ale_py.env import AtariEnv

_FRAMES_A_SECOND = 60
_MACHINE_AT = 24  # in a serialised state: six integers, and then the machine as one string


class Emulator(AtariEnv):  # type: ignore[misc]
    """ALE takes a seed only as it loads the ROM, which is ten times slower than a reset.

    The seed changes nothing but the generator of sticky actions. So this keeps the state that the
    first load left, and restores it with another generator. The episodes are ALE's own, to the bit.
    """

    _loaded: tuple[bytes, bytes] | None = None  # that state, before and after its generator

    @functools.wraps(AtariEnv.__init__)  # type: ignore[misc]
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        rate = {"render_fps": _FRAMES_A_SECOND / float(np.mean(self._frameskip))}
        self.metadata = ChainMap(rate, AtariEnv.metadata)  # which is for every frame skip

    def load_game(self) -> None:
        generator = _generator(self.ale.getInt("random_seed"))
        if self._loaded:
            self.ale.restoreState(ALEState(_with_generator(*self._loaded, generator)))
            return
        super().load_game()
        state = self.ale.cloneState(include_rng=True).serialize()
        before, _, after = state.partition(_string(generator))
        if _with_generator(before, after, generator) == state:  # not if loading drew from it
            self._loaded = before, after


def _generator(seed: int) -> bytes:
    """A newly seeded Mersenne Twister, as C++ prints it. NumPy's legacy seeding is the same."""
    _, key, position, *_ = np.random.RandomState(seed % 2**32).get_state()
    return " ".join(map(str, [*np.asarray(key).tolist(), position])).encode()


def _with_generator(before: bytes, after: bytes, generator: bytes) -> bytes:
    machine = before[_MACHINE_AT + 4 :] + _string(generator)
    return before[:_MACHINE_AT] + _string(machine) + after


def _string(content: bytes) -> bytes:
    return struct.pack("<i", len(content)) + content
