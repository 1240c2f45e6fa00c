"""Gradient descent, with the same settings wherever it is used."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlrun.compile import uncompiled
from rlrun.errors import InputError, suggest
from rlrun.marks import Key
from rlrun.maths.optimization import Schedule, flatten, scheduled, shaped_like
from rlrun.types import Settings, State

_NEGLIGIBLE = 1e-30


class Adam:
    """Kingma and Ba (2015), on one flat gradient, in operations that can be compiled."""

    def __init__(
        self,
        parameters: list[nn.Parameter],
        lr: float,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas) or eps < 0:
            raise ValueError("Adam needs two betas from 0 to below 1, and an eps of 0 or more.")
        self.betas, self.eps = betas, eps
        self._weights = parameters
        size = sum(parameter.numel() for parameter in parameters)
        self.moments = parameters[0].new_zeros(2, size)  # the mean, and the mean square
        self._steps = self.moments.new_zeros((), dtype=torch.float64)
        self.lr = torch.full_like(self._steps, lr)

    @torch.no_grad()
    def step(self, gradient: Tensor, when: Tensor | None = None) -> None:
        """Nothing moves if `when` is false."""
        (mean, square), (first, second) = self.moments, self.betas
        go = 1 if when is None else when.to(gradient.dtype)
        if when is not None:
            gradient = gradient.where(when, 0)
        self._steps += go
        mean.lerp_(gradient, go * (1 - first))
        square.lerp_(gradient.square(), go * (1 - second))
        # The moments of a dead unit decay into denormal numbers, stay there, and slow every step.
        for moment in (mean, square) if self.eps > 1000 * _NEGLIGIBLE**0.5 else ():
            torch.hardshrink(moment, _NEGLIGIBLE, out=moment)
        steps = self._steps.clamp(min=1)
        size, correction = go * self.lr / (1 - first**steps), 1 / (1 - second**steps)
        change = (square * correction).sqrt_().add_(self.eps)
        torch.div(mean, change, out=change).mul_(size)
        for weight, own in zip(self._weights, shaped_like(self._weights, change), strict=True):
            weight.sub_(own)

    def state_dict(self) -> State:
        steps = int(self._steps)
        return {"steps": steps, "moments": self.moments if steps else torch.zeros(())}

    def load_state_dict(self, state: State) -> None:
        self._steps.fill_(state["steps"])
        self.moments.copy_(state["moments"])


# Those that need a closure, sparse gradients or matrices, or that ignore a schedule, are left out.
_OPTIMIZERS = {
    name.lower(): name
    for name in (
        *("Adadelta", "Adagrad", "Adam", "AdamW", "Adamax"),
        *("ASGD", "NAdam", "RAdam", "RMSprop", "SGD"),
    )
}


class _TorchOptimizer:
    """Any of torch's optimisers, with the interface of `Adam`."""

    def __init__(
        self, name: str, parameters: list[nn.Parameter], lr: float, options: dict[str, Any]
    ) -> None:
        kind = getattr(torch.optim, name)
        fastest = "fused" if "fused" in inspect.signature(kind).parameters else "foreach"
        self._parameters, self.lr = parameters, torch.tensor(lr, dtype=torch.float64)
        self._optimizer = kind(parameters, lr=lr, **{fastest: True} | options)

    def step(self, gradient: Tensor, when: Tensor | None = None) -> None:
        uncompiled(self._step, gradient, when, changes=self._parameters)

    def _step(self, gradient: Tensor, when: Tensor | None) -> None:
        pieces = shaped_like(self._parameters, gradient)
        for parameter, own in zip(self._parameters, pieces, strict=True):
            parameter.grad = own
        self._optimizer.param_groups[0]["lr"] = self.lr.item()
        if when is None or when:
            self._optimizer.step()

    def state_dict(self) -> State:
        return {"moments": self._optimizer.state_dict()["state"]}

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state["moments"]})


@dataclass(kw_only=True)
class Optimizer(Settings):
    optimizer: Annotated[str, Key.FIXED]
    optimizer_kwargs: Annotated[dict[str, Any], Key.FIXED]
    lr: Annotated[PositiveFloat, Key.ADJUSTABLE]
    lr_schedule: Annotated[Schedule, Key.ADJUSTABLE]
    max_grad_norm: Annotated[PositiveFloat | None, Key.ADJUSTABLE]

    def attach(self, parameters: Iterable[nn.Parameter], section: str) -> None:
        """Make the optimizer. `section` says where these settings stand in the config."""
        if self.optimizer.lower() not in _OPTIMIZERS:
            raise InputError(
                f"{section}.optimizer={self.optimizer} is unknown. "
                + suggest(self.optimizer, _OPTIMIZERS)
            )
        self.parameters, options = list(parameters), self.optimizer_kwargs
        if not self.parameters:
            return  # the algorithm's own check says what is wrong with such a policy
        name = _OPTIMIZERS[self.optimizer.lower()]
        try:
            self.rule: Adam | _TorchOptimizer = (
                Adam(self.parameters, self.lr, **options)
                if name == "Adam" and options.keys() <= {"betas", "eps"}
                else _TorchOptimizer(name, self.parameters, self.lr, options)
            )
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{section}.optimizer_kwargs: {error}") from None

    def schedule(self, progress: float, factor: float = 1.0) -> float:
        """Set the learning rate for this point of the run, and return it."""
        lr = factor * scheduled(self.lr, self.lr_schedule, progress)
        self.rule.lr.fill_(lr)
        return lr

    def step(self, loss: Tensor) -> Tensor:
        """One step down `loss`. Returns the gradient's norm, before clipping."""
        return self.apply_gradient(self.gradient_of(loss))

    def gradient_of(self, loss: Tensor) -> Tensor:
        """As one vector."""
        return flatten(torch.autograd.grad(loss, self.parameters, materialize_grads=True))

    def apply_gradient(self, gradient: Tensor, when: Tensor | None = None) -> Tensor:
        norm = torch.linalg.vector_norm(gradient)
        if self.max_grad_norm:
            gradient = gradient * (self.max_grad_norm / norm).clamp(max=1)
        self.rule.step(gradient, when)
        return norm

    def state_dict(self) -> State:
        return self.rule.state_dict()

    def load_state_dict(self, state: State) -> None:
        """The settings stay as configured, so that a resume can change them."""
        self.rule.load_state_dict(state)


@dataclass(kw_only=True)
class MinibatchOptimizer(Optimizer):
    """Passes over a batch, in minibatches."""

    update_epochs: Annotated[PositiveInt, Key.ADJUSTABLE]
    minibatch_size: Annotated[PositiveInt | None, Key.ADJUSTABLE]
    n_minibatches: Annotated[PositiveInt | None, Key.ADJUSTABLE]

    def minibatches(self, count: int, length: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Indices into `count` sequences of `length` steps, for every minibatch of every pass."""
        for _ in range(self.update_epochs):
            yield from self.one_pass(count, length, rng)

    def one_pass(self, count: int, length: int, rng: np.random.Generator) -> Sequence[Tensor]:
        order = torch.from_numpy(rng.permutation(count)).to(self.parameters[0].device)
        return order.tensor_split(min(count, self._parts(count * length)))

    def planned(self, count: int, length: int) -> int:
        """How many `minibatches` there are."""
        return self.update_epochs * min(count, self._parts(count * length))

    def steps_on(self, size: int) -> int:
        """How many it takes on a batch of `size` steps."""
        return self.update_epochs * self._parts(size)

    def _parts(self, size: int) -> int:
        return self.n_minibatches or math.ceil(size / (self.minibatch_size or size))
