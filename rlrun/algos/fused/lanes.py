"""Doing two halves of an update at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import torch

from rlrun.envs.batched.awake import usable_cores

T = TypeVar("T")
_WORTH_A_THREAD = 5e6  # multiplications in a half; handing one over takes about 50 microseconds


class Lanes:
    """The halves are the same on any machine, and so are their bits. Only the threads differ."""

    def __init__(self, multiplications: int) -> None:
        spare_cores = len(usable_cores()) >= 2 * torch.get_num_threads()
        wanted = spare_cores and multiplications >= _WORTH_A_THREAD
        self._second = ThreadPoolExecutor(1) if wanted else None

    def __call__(self, half: Callable[[int], T]) -> tuple[T, T]:
        """half(0) and half(1)"""
        if not self._second:
            return half(0), half(1)
        second = self._second.submit(copy_context().run, half, 1)  # for NumPy's error state
        return half(0), second.result()
