"""Calling a function of tensors either eagerly or compiled, with the same effect.

    metrics = compiled(self.gradient_step)(minibatch, noise)

The function is ordinary torch code. It may take gradients and change weights in place, and it
returns a dictionary of metrics or one tensor. It is compiled only if it reads no tensor's value,
draws no random numbers and changes nothing but tensors.

Its arguments are tensors, in any dataclasses and tuples. A float reaches it as a tensor when it is
compiled. Any other argument is a constant, and each of its values is compiled separately.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from rlrun.compile.cache import CannotBuild
from rlrun.compile.program import Program
from rlrun.compile.record import Convolves, Untraceable, is_recording
from rlrun.compile.record import uncompiled as uncompiled
from rlrun.errors import InputError
from rlrun.maths.trees import leaves, map_tensors
from rlrun.types import Metrics, State

log = logging.getLogger(__name__)

Scalar = float | Tensor
Scalars = dict[str, Scalar]  # metrics, before they leave torch

_WORTH_A_TRACE = 10  # calls
_MOST_WASTED_TRACES = 5  # in an epoch
_MOST_PROGRAMS = 32  # of one function, before those that an epoch did not use are dropped


class Eager:
    is_native = False  # whether it runs as machine code, unless it turns out that it cannot
    pads = False  # whether batches come in many sizes

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> Any:
        result = self._function(*arguments)
        if isinstance(result, Tensor):
            return result
        return {name: x.item() if isinstance(x, Tensor) else x for name, x in result.items()}

    def over(self, data: Any, minibatches: Iterable[Tensor], *arguments: Any) -> Iterator[Metrics]:
        """Call it on each minibatch of `data`, with the `arguments` after that.

        The indices count along the last axis of `data.weight`, which all its tensors share.
        """
        axis = data.weight.dim() - 1
        for index in minibatches:
            yield self(map_tensors(lambda x, i=index: x.index_select(axis, i), data), *arguments)


class Compiled(Eager):
    """It turns eager for good if it cannot be compiled."""

    def __init__(self, function: Callable[..., Any], compiler: "Compiler") -> None:
        super().__init__(function)
        self._compiler, self.is_native, self._wasted_traces = compiler, compiler.native, 0
        self.pads = compiler.pads
        self._programs: dict[tuple[Any, ...], Program] = {}
        owner = getattr(function, "__self__", None)
        self._name = f"{type(owner).__name__}.{function.__name__}" if owner else function.__name__

    def __call__(self, *arguments: Any) -> Any:
        program = self.prepared(*arguments)
        return program() if program else super().__call__(*arguments)

    def over(self, data: Any, minibatches: Iterable[Tensor], *arguments: Any) -> Iterator[Metrics]:
        data, axis, width = map_tensors(Tensor.contiguous, data), data.weight.dim() - 1, 0
        for index in minibatches:
            size = index.numel()
            if width != (width := _padded(size) if self.pads else size):
                chosen = index[torch.arange(width, device=index.device) % len(index)]
                minibatch = map_tensors(lambda x, i=chosen: x.index_select(axis, i), data)
                if program := self.prepared(minibatch, *arguments):
                    gather = program.gatherer(data)
            if program:
                gather(index)
                yield program()
            else:
                yield from Eager(self._function).over(data, [index], *arguments)

    def prepared(self, *arguments: Any) -> Program | None:
        """The program for such arguments, with these in place."""
        if self._name in self._compiler.eager:
            return None
        values = leaves(arguments)
        key = tuple(map(_kind, values))
        if (program := self._programs.get(key)) and program.reads.hold():
            program.load(values)
            return program
        try:
            if program and 0 < program.calls < _WORTH_A_TRACE and not self._compiler.required:
                self._waste_a_trace(program)
            program = Program(
                self._function,
                arguments,
                self._name,
                native=self.is_native,
                convolutions=self._compiler.required,
            )
        except (Untraceable, CannotBuild) as reason:
            self._compiler.give_up(self._name, reason, for_good=bool(self._programs))
            return None
        self._programs[key] = program
        return program

    def _waste_a_trace(self, stale: Program) -> None:
        self._wasted_traces += 1
        if self._wasted_traces > _MOST_WASTED_TRACES:
            raise Untraceable(f"it reads `{stale.reads.first_change()}`, which keeps changing")

    def begin_epoch(self) -> None:
        """Nothing that a resume would forget may decide whether it turns eager."""
        self._wasted_traces = 0
        if len(self._programs) > _MOST_PROGRAMS:  # as when each epoch passes it a new lambda
            self._programs = {key: each for key, each in self._programs.items() if each.calls}
        for program in self._programs.values():
            program.calls = 0


def _kind(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.shape, value.dtype
    if isinstance(value, float):
        return float
    return tuple(value) if isinstance(value, list) else value


def _padded(size: int) -> int:
    """Rounded up to three significant bits."""
    unit = 1 << max(0, size.bit_length() - 3)
    return -(-size // unit) * unit


class Compiler:
    """Holds a run's compiled functions. If they are `required`, none may stay eager.

    If they are not `native`, for want of a C++ compiler, torch replays their operations. If it
    `pads`, minibatches are filled up with samples of no weight, so that a build serves many sizes.
    """

    def __init__(self, *, required: bool, native: bool = True, pads: bool = False) -> None:
        self.required, self.native, self.pads = required, native, pads
        self.functions: dict[Callable[..., Any], Compiled] = {}
        self.eager: dict[str, str] = {}  # why, by the function's name
        self._for_good: dict[str, str] = {}  # those that a resume would at first compile again

    def give_up(self, name: str, reason: BaseException, *, for_good: bool) -> None:
        cause = str(reason).rstrip(". ")
        if self.required:
            raise InputError(
                f"fused=true cannot compile {name}: {cause}. Use fused=auto, to run it eagerly."
            ) from None
        if cause not in self.eager.values():
            level = logging.DEBUG if isinstance(reason, Convolves) else logging.WARNING
            log.log(level, "%s runs eagerly, which is slower: %s.", name, cause)
        self.eager[name] = cause
        if for_good:
            self._for_good[name] = cause

    def state_dict(self) -> State:
        return dict(self._for_good)

    def load_state_dict(self, state: State) -> None:
        if not self.required:
            self.eager, self._for_good = dict(state), dict(state)


_compiler: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


@contextmanager
def compiling(compiler: Compiler | None) -> Iterator[None]:
    """For one epoch."""
    for function in compiler.functions.values() if compiler else ():
        function.begin_epoch()
    token = _compiler.set(compiler)
    try:
        yield
    finally:
        _compiler.reset(token)


def compiled(function: Callable[..., Any]) -> Eager:
    """`function` as this run calls it. Give it the same function or bound method each time."""
    if (compiler := _compiler.get()) is None or is_recording():
        return Eager(function)
    if function not in compiler.functions:
        compiler.functions[function] = Compiled(function, compiler)
    return compiler.functions[function]
