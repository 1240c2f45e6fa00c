"""A recurrent layer's whole run through time, as one operation of autograd."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rlrun.nets.fused.cells import Cell, cell_for
from rlrun.nets.fused.coverage import fusable
from rlrun.nets.fused.dense import values
from rlrun.nets.policy import Policy


@contextmanager
def first_order(policy: Policy) -> Iterator[None]:
    """While this lasts, the recurrent layer is quick. It has no second derivatives, and none in the
    states that go in and come out."""
    memory = policy.memory if fusable(policy) else None
    if not memory or not (kind := cell_for(memory)):
        yield
        return
    memory.fused_unroll = partial(_Unroll.apply, kind, memory.from_hidden.weight)
    try:
        yield
    finally:
        memory.fused_unroll = None


class _Unroll(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, kind: type[Cell], weight: Tensor, drive: Tensor, first: Tensor, keep: Tensor
    ) -> tuple[Tensor, Tensor]:
        cell, state, steps = kind(weight), values(first), []
        for driven, kept in zip(values(drive), values(keep), strict=True):
            before = state * kept
            state, *notes = cell.step(driven, before)
            steps.append((state, before, *notes))
        states, ctx.before, *ctx.notes = map(np.array, zip(*steps, strict=True))
        ctx.cell, ctx.keep, last = cell, values(keep), torch.from_numpy(state)
        ctx.mark_non_differentiable(last)
        return torch.from_numpy(states[..., : weight.shape[1]]), last

    @staticmethod
    def backward(ctx: Any, grad: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        assert not torch.is_grad_enabled(), "it has no second derivatives"
        in_drive, in_hidden = ctx.cell.back(values(grad), ctx.keep, ctx.before, ctx.notes)
        in_weight = np.tensordot(in_hidden, ctx.before[..., : grad.shape[-1]], ([0, 1], [0, 1]))
        return None, torch.from_numpy(in_weight), torch.from_numpy(in_drive), None, None
