"""A function made ready for arguments of one kind, which it reads from tensors of its own."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor

from rlrun.compile.cuda import CudaGraph
from rlrun.compile.graph import Step, without_dead_steps
from rlrun.compile.native import Native
from rlrun.compile.reads import Reads
from rlrun.compile.record import Untraceable, lasting_like, record
from rlrun.compile.replay import Replay
from rlrun.envs.generators import GlobalGenerators
from rlrun.maths.trees import leaves, map_tensors
from rlrun.types import Array


class Program:
    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        name: str,
        *,
        native: bool,
        convolutions: bool,
    ) -> None:
        self._function = function
        device = next(x.device for x in leaves(arguments) if isinstance(x, Tensor))
        if device.type not in ("cpu", "cuda"):
            raise Untraceable(f"it is on the device {device}")
        self.arguments: tuple[Any, ...] = tuple(
            torch.tensor(x, dtype=torch.float64, device=device)
            if isinstance(x, float)
            else map_tensors(_own_copy, x)
            for x in arguments
        )
        self._places = leaves(self.arguments)
        on_cpu = device.type == "cpu"
        trace = partial(record, self._call, native=native and on_cpu, convolutions=convolutions)
        steps = without_dead_steps(self._trace(trace))
        self._backend: Replay | CudaGraph
        if on_cpu:
            self._backend = Native(steps, name) if native else Replay(steps)
        else:
            self._backend = CudaGraph(self._call, steps)
        self.calls = 0  # in this epoch

    def run(self) -> None:
        self.calls += 1
        self._backend.run()

    def load(self, values: Sequence[Any]) -> None:
        """The leaves of the next call's arguments."""
        for place, value in zip(self._places, values, strict=True):
            if isinstance(value, Tensor):
                place.copy_(value.detach() if value.requires_grad else value)
            elif isinstance(place, Tensor):
                place.fill_(value)

    def load_arrays(self, arrays: Sequence[Array | None]) -> None:
        """The same from NumPy, which is quicker. It is for the CPU, as `array` is."""
        for place, array in zip(self._arrays, arrays, strict=True):
            if array is not None:
                place[...] = array

    def array(self) -> Array:
        """Run it, for its one tensor."""
        self.run()
        return self._output_array.copy()

    @cached_property
    def _arrays(self) -> list[Any]:
        return [place if place is None else place.numpy() for place in self._places]

    @cached_property
    def _output_array(self) -> Array:
        return self.output.numpy()

    def gatherer(self, data: Any) -> Callable[[Tensor], object]:
        """Given indices into `data`, it makes those samples the first argument."""
        minibatch = self.arguments[0]
        sources, parts = (
            [x for x in leaves(t) if isinstance(x, Tensor)] for t in (data, minibatch)
        )
        return self._backend.gatherer(sources, parts, minibatch.weight)

    def __call__(self) -> Any:
        self.run()
        if self._names is None:
            return self.output.clone()
        metrics = dict(zip(self._names, self.output.tolist(), strict=True))
        return metrics | self._constants if self._constants else metrics

    def _call(self) -> None:
        result = self._function(*self.arguments)
        self._names: list[str] | None = None
        if not isinstance(result, Tensor):
            self._names = [name for name, x in result.items() if isinstance(x, Tensor)]
            self._constants = {name: x for name, x in result.items() if name not in self._names}
            values = [result[name].detach().reshape(()).double() for name in self._names]
            result = torch.stack(values) if values else torch.zeros(0)
        if not hasattr(self, "output"):  # as it has when a CUDA graph is captured
            self.output = lasting_like(result)
        self.output.copy_(result.detach())

    def _trace(self, trace: Callable[[], list[Step]]) -> list[Step]:
        generators, self.reads = GlobalGenerators(), Reads()
        before = generators.state_dict()
        try:
            with self.reads.watching():
                steps = trace()
        except Exception as error:  # if the fault is its own, it will come again eagerly
            raise Untraceable(f"tracing it raises {error!r}") from None
        finally:
            change, drew = self.reads.first_change(), generators.state_dict() != before
            self.reads.undo()
            generators.load_state_dict(before)
        if drew:
            raise Untraceable("it draws random numbers")
        if change:
            raise Untraceable(f"it changes `{change}`, which is not a tensor changed in place")
        return steps


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)
