"""Gradient descent, with the same settings wherever it is used."""

import inspect
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlrun.errors import InputError, suggest
from rlrun.maths.schedules import Schedule, scheduled
from rlrun.types import Settings, State

# Those that need a closure, sparse gradients or matrices, or that ignore a schedule, are left out.
_OPTIMIZERS = {
    name.lower(): name
    for name in (
        *("Adadelta", "Adagrad", "Adam", "AdamW", "Adamax"),
        *("ASGD", "NAdam", "RAdam", "RMSprop", "SGD"),
    )
}


@dataclass(kw_only=True)
class Optimiser(Settings):
    optimizer: str
    optimizer_kwargs: dict[str, Any]
    lr: PositiveFloat
    lr_schedule: Schedule
    max_grad_norm: PositiveFloat | None

    def attach(self, parameters: Iterable[nn.Parameter], section: str) -> None:
        """Make the optimiser. `section` says where these settings stand in the config."""
        if self.optimizer.lower() not in _OPTIMIZERS:
            raise InputError(
                f"{section}.optimizer={self.optimizer} is unknown. "
                + suggest(self.optimizer, _OPTIMIZERS)
            )
        kind = getattr(torch.optim, _OPTIMIZERS[self.optimizer.lower()])
        fastest = "fused" if "fused" in inspect.signature(kind).parameters else "foreach"
        self._parameters = list(parameters)
        if not self._parameters:
            return  # the algorithm's own check says what is wrong with such a policy
        try:
            options = {fastest: True} | self.optimizer_kwargs
            self._optimizer = kind(self._parameters, lr=self.lr, **options)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"{section}.optimizer_kwargs: {error}") from None

    def schedule(self, progress: float, factor: float = 1.0) -> float:
        """Set the learning rate for this point of the run, and return it."""
        lr = factor * scheduled(self.lr, self.lr_schedule, progress)
        self._optimizer.param_groups[0]["lr"] = lr
        return lr

    def step(self, loss: Tensor) -> float:
        """One step down `loss`. Returns the gradient's norm, before clipping."""
        gradients = torch.autograd.grad(loss, self._parameters, materialize_grads=True)
        norm = float(torch.cat([gradient.reshape(-1) for gradient in gradients]).norm())
        if self.max_grad_norm and norm > self.max_grad_norm:
            gradients = torch._foreach_mul(gradients, self.max_grad_norm / norm)
        for parameter, gradient in zip(self._parameters, gradients, strict=True):
            parameter.grad = gradient.contiguous()
        self._optimizer.step()
        return norm

    def state_dict(self) -> State:
        return {"moments": self._optimizer.state_dict()["state"]}

    def load_state_dict(self, state: State) -> None:
        """The settings stay as configured, so that a resume can change them."""
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state["moments"]})


@dataclass(kw_only=True)
class Descent(Optimiser):
    """Passes over a batch, in minibatches."""

    update_epochs: PositiveInt
    minibatch_size: PositiveInt | None
    n_minibatches: PositiveInt | None

    def minibatches(self, count: int, length: int, rng: np.random.Generator) -> Iterator[Tensor]:
        """Indices into `count` sequences of `length` steps, for every minibatch of every pass."""
        parts = self.n_minibatches or math.ceil(count * length / (self.minibatch_size or math.inf))
        for _ in range(self.update_epochs):
            yield from torch.from_numpy(rng.permutation(count)).tensor_split(min(count, parts or 1))
