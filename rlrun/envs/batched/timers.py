"""Turning off MuJoCo's profiler.

Its Python bindings install a clock, which the engine reads around every stage of a step only to
fill `MjData.timer`. That is a fifth of HalfCheetah's time and two fifths of Swimmer's.
`mujoco.set_mjcb_time(None)` puts the same clock back, so this clears the C library's own pointer.
"""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager

import mujoco


@functools.cache
def clock() -> ctypes.c_void_p:
    """The symbol is found through a module that links to the library."""
    return ctypes.c_void_p.in_dll(ctypes.CDLL(mujoco._structs.__file__), "mjcb_time")


@contextmanager
def untimed() -> Iterator[None]:
    installed, clock().value = clock().value, None
    try:
        yield
    finally:
        clock().value = installed
