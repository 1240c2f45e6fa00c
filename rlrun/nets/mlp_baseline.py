"""Baselines with a network of their own, fitted by gradient descent."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from statistics import fmean
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.marks import Key
from rlrun.nets.baselines import Baseline, Points, squared_error
from rlrun.nets.encoders import (
    Activation,
    Convolutions,
    Encoder,
    Init,
    convolutions_to_match,
    initialised,
)
from rlrun.nets.fused.coverage import fusable
from rlrun.nets.fused.dense import Dense
from rlrun.nets.fused.packed import columns
from rlrun.nets.fused.value import fitting
from rlrun.nets.normalizers import EPSILON
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.nets.policy import Policy
from rlrun.types import Metrics, State, Width

Step = Callable[[Tensor], float]  # learns from the points at these indices, and returns the loss


class MlpBaseline(Baseline):
    """Minimises squared error. Beside the observation, it reads the policy's recurrent state."""

    def __init__(
        self,
        *,
        policy: Policy,
        rng: np.random.Generator,
        cnn: Convolutions | Literal["auto"] | None,
        hidden_sizes: list[Width],
        activation: Annotated[Activation, Key.ARCHITECTURE],
        init: Init,
        clip_range: Annotated[PositiveFloat | None, Key.ADJUSTABLE],
        optimizer: MinibatchOptimizer,
    ) -> None:
        self._inputs, self._rng = policy.inputs, rng
        self.clip_range, self._optimizer = clip_range, optimizer
        if cnn == "auto":
            cnn = convolutions_to_match(policy)
        self._has_cnn = cnn is not None
        self._encoder = Encoder(
            policy.inputs,
            cnn=cnn,
            hidden_sizes=hidden_sizes,
            activation=activation,
            init=init,
            extra_size=policy.state_size,
        )
        self._output = initialised(nn.Linear(self._encoder.size, 1), init, output_gain=1.0)
        self.network = nn.ModuleDict({"encoder": self._encoder, "output": self._output})
        self._fused = fusable(policy) and Dense.covers(self._encoder)
        self._extend()
        optimizer.attach(self.network.to(policy.inputs.device).parameters(), "baseline")

    def _extend(self) -> None:
        """Add to the network before the optimizer is made."""

    def predict(self, points: Points) -> Tensor:
        return self._forward(points)

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        def plain_step(index: Tensor) -> float:
            loss = self._loss(self._forward(points.select(index)), target[index], value[index])
            self._optimizer.step(loss)
            return loss.item()

        steps: AbstractContextManager[Step] = nullcontext(plain_step)
        if self._fused and self._optimizer.is_adam:
            inputs = torch.cat([self._inputs(points.observation).vector, points.state], 1)
            data = columns(inputs, target, value)
            steps = fitting(self._optimizer, self._encoder.mlp, self._output, data, self.clip_range)
        self._optimizer.schedule(progress)
        with np.errstate(all="ignore"), steps as step:  # the run reports a divergence itself
            losses = map(step, self._optimizer.minibatches(len(target), 1, self._rng))
            return {"value_loss": fmean(losses)}

    def _forward(self, points: Points) -> Tensor:
        inputs = self._inputs(points.observation, channels_last=self._has_cnn)
        return self._output(self._encoder(inputs, points.state)).squeeze(-1)

    def _loss(self, output: Tensor, target: Tensor, old: Tensor) -> Tensor:
        return squared_error(output, target, old, self.clip_range).mean()

    def state_dict(self) -> State:
        return self._optimizer.state_dict()

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state)


class GaussianMlpBaseline(MlpBaseline):
    """Maximises a Gaussian likelihood of the targets, standardised anew at every fit.

    So it suits returns of any scale. When the standardisation moves, the output layer moves to
    match (van Hasselt et al., 2016), and the predictions change only by their mean error.
    """

    def _extend(self) -> None:
        self._fused = False  # which knows only the squared error
        zero = torch.zeros((), device=self._inputs.device)
        self._log_std = nn.Parameter(zero.clone())
        self._shift, self._scale = zero.clone(), zero.clone()  # so it first predicts zero
        self.network.register_parameter("log_std", self._log_std)
        self.network.register_buffer("shift", self._shift)
        self.network.register_buffer("scale", self._scale)

    def predict(self, points: Points) -> Tensor:
        return self._forward(points) * self._scale + self._shift

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        value = self._restandardise(target, value)
        target, value = (target - self._shift) / self._scale, (value - self._shift) / self._scale
        return super().fit(points, target, value, progress)

    def _loss(self, output: Tensor, target: Tensor, old: Tensor) -> Tensor:
        return super()._loss(output, target, old) * (-2 * self._log_std).exp() + self._log_std

    @torch.no_grad()
    def _restandardise(self, target: Tensor, value: Tensor) -> Tensor:
        """Returns the predictions afterwards."""
        # Counting the present error keeps the output layer bounded when targets are all alike.
        variance = target.var(correction=0).maximum((target - value).var(correction=0))
        scale, mean = (variance + EPSILON).sqrt(), value.mean()
        self._output.weight *= self._scale / scale
        self._output.bias.copy_((self._output.bias * self._scale + self._shift - mean) / scale)
        self._shift.copy_(target.mean())
        self._scale.copy_(scale)
        return value - mean + self._shift
