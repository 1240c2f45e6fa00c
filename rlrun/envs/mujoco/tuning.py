"""Keeping idle cores awake while the physics threads take turns with Python.

MuJoCo's threads sleep between steps, a few hundred microseconds apart. A virtual machine hands a
sleeping core back to its host, and waking it can take longer than the step, so that two threads
end up slower than one. A thread of idle priority that spins on each core prevents that, and gives
way at once to any real work. It is a bare POSIX thread, waiting for a spin lock, because a Python
thread of that priority could be put aside while it held the interpreter's lock.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco

from rlrun.system import busy_cores, usable_cores

MOST_CORES = 8  # a larger machine is likely shared


@contextmanager
def spinning_cores(threads: int) -> Iterator[None]:
    """Spin on every core, if `threads` threads are about to use them all."""
    cores = usable_cores()
    wanted = sys.platform == "linux" and 1 < len(cores) <= min(threads, MOST_CORES)
    wanted = wanted and busy_cores() == len(cores)  # under a quota, spinning would use it up
    spinners = [_spinner(core) for core in cores if wanted]
    try:
        for spinner in spinners:
            spinner.start()
        yield
    finally:
        for spinner in spinners:
            spinner.stop()


class _Spinner:
    def __init__(self, core: int) -> None:
        self._libc = ctypes.CDLL(None)
        self._lock = ctypes.pointer(ctypes.c_int())
        self._libc.pthread_spin_init(self._lock, 0)
        self._libc.pthread_spin_lock(self._lock)
        self._core_set = (ctypes.c_uint64 * (core // 64 + 1))()
        self._core_set[core // 64] = 1 << core % 64

    def start(self) -> None:
        libc = self._libc
        if libc.pthread_spin_trylock(self._lock) == 0:
            return  # the last thread has not yet seen its release, so it simply spins on
        thread = ctypes.c_ulong()
        if libc.pthread_create(ctypes.byref(thread), None, libc.pthread_spin_lock, self._lock):
            return
        libc.pthread_detach(thread)
        if libc.pthread_setaffinity_np(
            thread, ctypes.c_size_t(ctypes.sizeof(self._core_set)), self._core_set
        ) or libc.pthread_setschedparam(thread, os.SCHED_IDLE, ctypes.pointer(ctypes.c_int(0))):
            self.stop()  # a sandbox refused; at normal priority it would compete with real work

    def stop(self) -> None:
        """The thread takes the lock and ends, which leaves the lock held for the next one."""
        self._libc.pthread_spin_unlock(self._lock)


_spinner = functools.cache(_Spinner)  # a lock must outlive any thread that waits for it


@functools.cache
def clock() -> ctypes.c_void_p:
    """The symbol is found through a module that links to the library."""
    return ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._structs.__file__), "mjcb_time")


@contextmanager
def profiler_off() -> Iterator[None]:
    installed, clock().value = clock().value, None
    try:
        yield
    finally:
        clock().value = installed
