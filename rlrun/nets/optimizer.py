"""Gradient descent, with the same settings wherever it is used."""

import inspect
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlrun.errors import InputError, suggest
from rlrun.marks import Key
from rlrun.maths.optimization import Schedule, assign, flatten, scheduled, shaped_like
from rlrun.nets.fused.gradient import Gradient
from rlrun.types import Settings, State

_NEGLIGIBLE = 1e-30


class Adam:
    """Kingma and Ba (2015), calling torch's kernel directly.

    `torch.optim` takes a second and about 100 MB to load, and for a small network its `step` costs
    several times the kernel.
    """

    def __init__(
        self,
        parameters: list[nn.Parameter],
        lr: float,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas) or eps < 0:
            raise ValueError("Adam needs two betas from 0 to below 1, and an eps of 0 or more.")
        self.lr, self.betas, self.eps = lr, betas, eps
        self._weights = [parameter.detach() for parameter in parameters]
        self.steps = 0
        size = sum(parameter.numel() for parameter in parameters)
        self.moments = parameters[0].new_zeros(2, size)  # the mean, and the mean square
        self._means, self._squares = (shaped_like(parameters, row) for row in self.moments)
        self._steps = self.moments.new_zeros((), dtype=torch.float32)

    def step(self, gradients: Sequence[Tensor]) -> None:
        self.steps += 1
        torch._fused_adam_(
            self._weights,
            [*gradients],
            self._means,
            self._squares,
            [],
            [self._steps.fill_(self.steps)] * len(gradients),
            lr=self.lr,
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
        # The moments of a dead unit decay into denormal numbers, stay there, and slow every step.
        if self.steps % 100 == 0 and self.eps > 1000 * _NEGLIGIBLE**0.5:
            self.moments.masked_fill_(self.moments.abs() < _NEGLIGIBLE, 0)

    def state_dict(self) -> State:
        return {"steps": self.steps, "moments": self.moments if self.steps else torch.zeros(())}

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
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
        self._parameters, self.lr = parameters, lr
        self._optimizer = kind(parameters, lr=lr, **{fastest: True} | options)

    def step(self, gradients: Sequence[Tensor]) -> None:
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient
        self._optimizer.param_groups[0]["lr"] = self.lr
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
        self.rule.lr = factor * scheduled(self.lr, self.lr_schedule, progress)
        return self.rule.lr

    def step(self, loss: Tensor) -> float:
        """One step down `loss`. Returns the gradient's norm, before clipping."""
        return self.apply_gradients(self.gradients_of(loss))

    def gradients_of(self, loss: Tensor) -> tuple[Tensor, ...]:
        return torch.autograd.grad(loss, self.parameters, materialize_grads=True)

    def apply_gradients(self, gradients: tuple[Tensor, ...]) -> float:
        norm = float(torch.stack(torch._foreach_norm(gradients)).norm())
        if self.max_grad_norm and norm > self.max_grad_norm:
            gradients = torch._foreach_mul(gradients, self.max_grad_norm / norm)
        self.rule.step([gradient.contiguous() for gradient in gradients])
        return norm

    @cached_property
    def gradient(self) -> Gradient:
        return Gradient(self.parameters)

    def apply_flat_gradient(self) -> float:
        """As `apply_gradients`, once a fused update has written `gradient` by hand."""
        vector = self.gradient.vector
        norm = math.sqrt(vector.dot(vector))
        if self.max_grad_norm and norm > self.max_grad_norm:
            vector *= self.max_grad_norm / norm
        self.rule.step(self.gradient.tensors)
        return norm

    @property
    def is_adam(self) -> bool:
        return isinstance(self.rule, Adam)

    @contextmanager
    def reordered(self, order: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """For a while, have Adam train one vector: the flattened parameters, in this order.

        Gives that vector and its gradient. The parameters stand still until the end.
        """
        adam, gradient = self.rule, self.gradient
        assert isinstance(adam, Adam)
        weights = nn.Parameter(flatten(self.parameters)[order])
        self.rule = stand_in = Adam([weights], adam.lr, adam.betas, adam.eps)
        stand_in.load_state_dict({"steps": adam.steps, "moments": adam.moments[:, order]})
        self.gradient = Gradient([weights])
        try:
            yield weights.detach(), self.gradient.tensors[0]
        finally:
            self.rule, self.gradient = adam, gradient
        back = torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))
        assign(self.parameters, weights.detach()[back])
        adam.load_state_dict({"steps": stand_in.steps, "moments": stand_in.moments[:, back]})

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
        parts = self.n_minibatches or math.ceil(count * length / (self.minibatch_size or math.inf))
        for _ in range(self.update_epochs):
            order = torch.from_numpy(rng.permutation(count)).to(self.parameters[0].device)
            yield from order.tensor_split(min(count, parts or 1))
