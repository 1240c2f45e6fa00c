"""A function's work as a list of steps over strided memory, and the passes that shorten it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch


@dataclass(eq=False)
class Buffer:
    size: int  # bytes
    storage: torch.UntypedStorage | None = None  # if it outlives the call, as a weight's does


class View(NamedTuple):
    """A tensor. With no buffer, each element is its own index."""

    buffer: Buffer | None
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    def expanded(self, shape: Sequence[int]) -> "View":
        """Broadcast to `shape`, and then without its dimensions of size 1."""
        own = [stride * (size != 1) for size, stride in zip(self.shape, self.strides, strict=True)]
        strides = [0] * (len(shape) - len(own)) + own
        kept = [i for i, size in enumerate(shape) if size != 1]
        return self._replace(
            shape=tuple(shape[i] for i in kept), strides=tuple(strides[i] for i in kept)
        )

    def narrowed(self, axis: int, start: int, stop: int) -> "View":
        shape = (*self.shape[:axis], stop - start, *self.shape[axis + 1 :])
        return self._replace(offset=self.offset + start * self.strides[axis], shape=shape)


@dataclass(eq=False)
class Formula:
    """One element's value: a C++ expression in named operands."""

    text: str
    operands: dict[str, "Operand"]
    dtype: torch.dtype  # to which the operands are converted
    result: torch.dtype


Operand = Formula | View | float


@dataclass(eq=False)
class Loop:
    """Gives `out` the formula's values. A reduction's `out` has no stride where it combines."""

    out: View
    formula: Formula
    reduction: str | None = None

    @property
    def reads(self) -> list[View]:
        return [*views_in(self.formula), *[self.out] * bool(self.reduction)]

    @property
    def writes(self) -> list[View]:
        return [self.out]


@dataclass(eq=False)
class Product:
    """out [batch, M, N] = left [batch, M, K] @ right [batch, K, N]"""

    out: View
    left: View
    right: View

    @property
    def reads(self) -> list[View]:
        return [self.left, self.right]

    @property
    def writes(self) -> list[View]:
        return [self.out]


@dataclass(eq=False)
class TorchCall:
    """An operation that is left to torch, such as a convolution."""

    operator: Any
    arguments: list[Any]  # with views in place of tensors
    keywords: dict[str, Any]
    results: list[View | None]  # those that are new
    reads: list[View]
    changed: list[View]
    grad_enabled: bool = field(default_factory=torch.is_grad_enabled)  # which some of them heed

    @property
    def writes(self) -> list[View]:
        return [*filter(None, self.results), *self.changed]


Step = Loop | Product | TorchCall


def views_in(formula: Formula) -> Iterator[View]:
    for operand in {id(each): each for each in formula.operands.values()}.values():
        if isinstance(operand, Formula):
            yield from views_in(operand)
        elif isinstance(operand, View) and operand.buffer:
            yield operand


def replaced(formula: Formula, view: View, by: Formula) -> Formula:
    operands = {name: by if each == view else each for name, each in formula.operands.items()}
    return Formula(formula.text, operands, formula.dtype, formula.result)


def without_dead_steps(steps: Sequence[Step]) -> list[Step]:
    kept: list[Step] = []
    needed: set[Buffer | None] = set()
    for step in reversed(steps):
        if any(view.buffer in needed or _outlives(view) for view in step.writes):
            kept.append(step)
            needed.update(view.buffer for view in step.reads)
    return kept[::-1]


def fused(steps: Sequence[Step]) -> list[Step]:
    """A loop moves into the one loop that reads its result, which then never goes to memory."""
    last_reader = {view.buffer: step for step in steps for view in step.reads}
    written_at: dict[Buffer | None, int] = {}
    movable: dict[Buffer | None, tuple[int, Loop]] = {}  # nothing has touched its result since
    moved: set[Step] = set()

    def may_move(time: int, earlier: Loop, into: Loop) -> bool:
        view, inputs = earlier.out, earlier.reads
        overwritten = into.out == view and not into.reduction
        return (
            (overwritten or (not _outlives(view) and last_reader[view.buffer] is into))
            and all(each == view for each in into.reads if each.buffer is view.buffer)
            and all(written_at.get(each.buffer, -1) <= time for each in inputs)
            and all(each == into.out for each in inputs if each.buffer is into.out.buffer)
            and len(inputs) < 12  # which keeps a long chain, as through time, from one huge loop
        )

    for time, step in enumerate(steps):
        for buffer in dict.fromkeys(view.buffer for view in step.reads):
            if (found := movable.pop(buffer, None)) and isinstance(step, Loop):
                earlier = found[1]
                if may_move(*found, step):
                    step.formula = replaced(step.formula, earlier.out, earlier.formula)
                    moved.add(earlier)
        for view in step.writes:
            movable.pop(view.buffer, None)
            written_at[view.buffer] = time
        if isinstance(step, Loop) and not step.reduction:
            movable[step.out.buffer] = time, step
    return [step for step in steps if step not in moved]


def laid_out(steps: Sequence[Step]) -> tuple[dict[Buffer, int], int]:
    """An offset for each temporary buffer, and the bytes that they need. They share memory."""
    uses = [
        dict.fromkeys(v.buffer for v in (*s.reads, *s.writes) if v.buffer and not _outlives(v))
        for s in steps
    ]
    last_use = {buffer: time for time, buffers in enumerate(uses) for buffer in buffers}
    offsets: dict[Buffer, int] = {}
    free: dict[int, list[int]] = {}
    total = 0
    for time, buffers in enumerate(uses):
        for buffer in buffers:
            if buffer in offsets:
                continue
            if free.get(buffer.size):
                offsets[buffer] = free[buffer.size].pop()
            else:
                offsets[buffer], total = total, total + -(-buffer.size // 64) * 64
        for buffer in buffers:
            if last_use[buffer] == time:
                free.setdefault(buffer.size, []).append(offsets[buffer])
    return offsets, total


def _outlives(view: View) -> bool:
    return view.buffer is not None and view.buffer.storage is not None
