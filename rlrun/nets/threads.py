"""Working on the two halves of a job at once.

More `threads` would change the rounding. The halves are the same on any machine, and so are their
results, so a second core is used wherever there is one.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

import torch

from rlrun.compile.record import is_recording
from rlrun.system import busy_cores

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_two_threads(
    work: Callable[[Item], Result], items: Iterable[Item], *, heavy: bool
) -> list[Result]:
    """`work` on each item. Handing over takes about 0.1 ms, so it pays only if they are `heavy`."""
    items, threads, grad = list(items), torch.get_num_threads(), torch.is_grad_enabled()
    if not heavy or len(items) < 2 or busy_cores() < 2 * threads or is_recording():
        return [*map(work, items)]
    middle = (len(items) + 1) // 2

    def second_half() -> list[Result]:
        with torch.set_grad_enabled(grad):
            return [*map(work, items[middle:])]

    try:  # the context holds NumPy's error state
        second = second_thread(os.getpid(), threads).submit(copy_context().run, second_half)
    except RuntimeError:  # Python gives no thread once the main one has ended, or at a limit
        return [*map(work, items)]
    return [*map(work, items[:middle]), *second.result()]


@cache
def second_thread(process: int, threads: int) -> ThreadPoolExecutor:
    """One for each process, since a fork leaves its thread behind."""
    return ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads,))
