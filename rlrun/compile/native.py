"""Running steps on the CPU: a table of calls to kernels, each with its addresses filled in."""

import ctypes
import math
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib.resources import files
from itertools import groupby
from typing import Any

import numpy as np
from torch import Tensor

from rlrun.compile.cache import library
from rlrun.compile.graph import Formula, Loop, Product, Step, TorchCall, View, fused
from rlrun.compile.kernels import Kernel
from rlrun.compile.replay import Replay
from rlrun.system import busy_cores
from rlrun.types import Array

_SHARED_PRODUCT = 2**21  # multiplications that are worth a second thread
_SHARED_LOOP = 2**15  # and elements


def _source(name: str) -> str:
    return files(__package__).joinpath(name).read_text()


@cache
def _runtime() -> ctypes.CDLL:
    runtime = library(_source("kernels.h") + _source("runtime.cpp"), "rlrun's matrix products")
    pointer, integer = ctypes.c_void_p, ctypes.c_long
    runtime.run.argtypes = pointer, integer, integer
    runtime.gather.argtypes = pointer, integer, pointer, integer
    return runtime


class Native(Replay):
    def __init__(self, steps: Sequence[Step], purpose: str) -> None:
        self._purpose, self._runtime = purpose, _runtime()
        self._tables: list[Array] = []  # to keep them alive
        super().__init__(fused(steps))

    def _prepare(self, steps: Sequence[Any]) -> list[Callable[[], object]]:
        parts = {step: _halves(step) for step in steps if not isinstance(step, TorchCall)}
        loops = (part for halves in parts.values() for part in halves if isinstance(part, Loop))
        self._kernels = {loop: Kernel(loop) for loop in loops}
        bodies = dict.fromkeys(kernel.body for kernel in self._kernels.values())
        self._names = {body: f"kernel_{number}" for number, body in enumerate(bodies)}
        self._library = library(self._program(), self._purpose)
        stages = []
        for native, group in groupby(steps, parts.__contains__):
            if native:
                stages.append(self._stage([parts[step] for step in group]))
            else:
                stages += map(self._in_torch, group)
        return stages

    def gatherer(
        self, sources: Sequence[Tensor], minibatch: Sequence[Tensor], weight: Tensor
    ) -> Callable[[Tensor], object]:
        axis, rows = weight.dim() - 1, []
        for source, part in zip(sources, minibatch, strict=True):
            outer, width = math.prod(part.shape[:axis]), part.shape[axis]
            sizes = outer, source.shape[axis], width, part.nbytes // (outer * width)
            rows.append((source.data_ptr(), part.data_ptr(), *sizes, part is weight))
        table = np.array(rows, np.int64)
        gather = partial(self._runtime.gather, table.ctypes.data_as(ctypes.c_void_p), len(rows))
        return lambda index: gather(index.data_ptr(), index.numel())

    def _program(self) -> str:
        functions = (
            f'extern "C" void {name}(const Argument* arguments) {{\n{body}\n}}'
            for body, name in self._names.items()
        )
        return "\n".join([_source("kernels.h"), "namespace kernels {", *functions, "}"])

    def _stage(self, steps: Sequence[Sequence[Loop | Product]]) -> Callable[[], object]:
        calls, arguments = [], bytearray()
        for halves in steps:
            for part in halves:
                function, packed = self._call(part)
                address = ctypes.cast(function, ctypes.c_void_p).value
                calls.append((address, len(arguments), part is not halves[-1]))
                arguments += b"".join(packed)
        table, memory = np.array(calls, np.int64), np.frombuffer(arguments, np.int64)
        table[:, 1] += memory.ctypes.data
        self._tables += table, memory
        return partial(self._runtime.run, table.ctypes.data, len(table), busy_cores())

    def _call(self, step: Loop | Product) -> tuple[Any, Iterator[bytes]]:
        if isinstance(step, Loop):
            kernel = self._kernels[step]
            return getattr(self._library, self._names[kernel.body]), (
                struct.pack("q", self._address(x)) if isinstance(x, View) else struct.pack("d", x)
                for x in kernel.arguments
            )
        integers = [*step.out.shape, step.left.shape[2]]
        for view in step.out, step.left, step.right:
            integers += self._address(view), *view.strides
        return self._runtime.product, (struct.pack("q", integer) for integer in integers)

    def _address(self, view: View) -> int:
        storage, offset = self._place(view)
        return storage.data_ptr() + offset * view.dtype.itemsize


def _halves(step: Loop | Product) -> list[Loop | Product]:
    """A large step is cut in two on every machine, so that a second core changes no result."""
    out = step.out
    if isinstance(step, Product):
        axis = 0 if out.shape[0] > 1 else 1
        large = math.prod(out.shape) * step.left.shape[2] >= _SHARED_PRODUCT
    else:
        axis, large = 0, math.prod(out.shape) >= _SHARED_LOOP and out.strides[0] != 0
    if not large:
        return [step]
    halves: list[Loop | Product] = []
    for span in (0, out.shape[axis] // 2), (out.shape[axis] // 2, out.shape[axis]):
        part = out.narrowed(axis, *span)
        if isinstance(step, Loop):
            halves.append(Loop(part, _narrowed(step.formula, *span), step.reduction))
        else:
            right = step.right if axis else step.right.narrowed(0, *span)
            halves.append(Product(part, step.left.narrowed(axis, *span), right))
    return halves


def _narrowed(operand: Any, start: int, stop: int) -> Any:
    if isinstance(operand, Formula):
        operands = {name: _narrowed(x, start, stop) for name, x in operand.operands.items()}
        return Formula(operand.text, operands, operand.dtype, operand.result)
    return operand.narrowed(0, start, stop) if isinstance(operand, View) else operand
