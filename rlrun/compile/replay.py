"""Running steps through torch, in memory that is set aside once.

With no compiler that is every step, and it still saves the time of autograd and of the modules.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rlrun.compile.graph import Step, TorchCall, View, laid_out


class Replay:
    def __init__(self, steps: Sequence[Any]) -> None:
        self._steps: Sequence[Step] = steps  # which keep the weights' memory alive
        self._offsets, size = laid_out(steps)
        self._arena = torch.zeros(size, dtype=torch.uint8).untyped_storage()
        self._stages = self._prepare(steps)

    def run(self) -> None:
        for stage in self._stages:
            stage()

    def gatherer(
        self, sources: Sequence[Tensor], minibatch: Sequence[Tensor], weight: Tensor
    ) -> Callable[[Tensor], object]:
        return gatherer(sources, minibatch, weight)

    def _prepare(self, steps: Sequence[Any]) -> list[Callable[[], object]]:
        return [*map(self._in_torch, steps)]

    def _place(self, view: View) -> tuple[torch.UntypedStorage, int]:
        """Its memory, and how many elements into that it begins."""
        assert view.buffer
        if view.buffer.storage is not None:
            return view.buffer.storage, view.offset
        return self._arena, self._offsets[view.buffer] // view.dtype.itemsize + view.offset

    def _tensors(self, value: Any) -> Any:
        if isinstance(value, View):
            tensor = torch.empty(0, dtype=value.dtype)
            return tensor.set_(*self._place(value), value.shape, value.strides)
        return [*map(self._tensors, value)] if isinstance(value, list) else value

    def _in_torch(self, call: TorchCall) -> Callable[[], object]:
        operator, (arguments, places) = call.operator, self._tensors([call.arguments, call.results])
        keywords = {name: self._tensors(value) for name, value in call.keywords.items()}

        def several() -> None:
            with torch.set_grad_enabled(call.grad_enabled):
                made = operator(*arguments, **keywords)
            for place, result in zip(places, made, strict=True):
                if place is not None:
                    place.copy_(result)

        if not any(call.results):
            return lambda: operator(*arguments, **keywords)
        if len(places) > 1:
            return several
        return lambda: places[0].copy_(_only(operator(*arguments, **keywords)))


def _only(made: Any) -> Tensor:
    return made if isinstance(made, Tensor) else made[0]


def gatherer(
    sources: Sequence[Tensor], minibatch: Sequence[Tensor], weight: Tensor
) -> Callable[[Tensor], object]:
    """Fills each tensor of `minibatch` with the samples of its source that an index chooses.

    Those are repeated to fill its width, with no weight.
    """
    axis, places = weight.dim() - 1, torch.arange(weight.shape[-1], device=weight.device)

    def gather(index: Tensor) -> None:
        size = index.numel()
        chosen = index if size == len(places) else index[places % size]
        for source, part in zip(sources, minibatch, strict=True):
            torch.index_select(source, axis, chosen, out=part)
        if chosen is not index:
            weight[..., size:] = 0

    return gather
