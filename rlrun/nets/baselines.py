"""Baselines: estimates of the return to come, which advantages subtract."""

import copy
import math
from statistics import fmean
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from rlrun.compile import Scalars, compiled
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.distributions import Distribution
from rlrun.nets.encoders import (
    Activation,
    Convolutions,
    Encoder,
    Init,
    convolutions_to_match,
    initialised,
)
from rlrun.nets.normalizers import CLIP, EPSILON, Preprocessor, per_chunk
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.nets.policy import NetworkPolicy, Policy
from rlrun.types import Array, Batch, Metrics, State, Width

POOLED = 6  # images are averaged down to this many pixels a side
MOST_FEATURES = 10_000
EARLIER_WEIGHT = 0.1  # of all the earlier samples together, beside the batch
MOST_RETAINED = 2**20  # values from earlier batches, shared equally among an episode's steps
_HEAD_RIDGE = 0.01  # any more would shrink away the faint features of a new recurrent layer
_WARM_BY = 0.2  # of the budget


class Points(NamedTuple):
    """N states at which values are wanted."""

    observation: Tensor  # [N, D]
    state: Tensor  # [N, S] the policy's recurrent state
    step: Tensor  # [N] steps since the episode began

    @staticmethod
    def before(batch: Batch, inputs: Preprocessor, where: Array | None = None) -> "Points":
        """Where some of the batch's steps began; by default, all that are valid."""
        where = batch.valid if where is None else where
        arrays = batch.observation, batch.state, batch.step
        return Points(*(inputs.tensor(array[where]) for array in arrays))

    @staticmethod
    def after(batch: Batch, inputs: Preprocessor, where: Array) -> "Points":
        """And where they led."""
        arrays = batch.next_observation, batch.next_state, batch.step + 1
        return Points(*(inputs.tensor(array[where]) for array in arrays))

    def select(self, index: Tensor | slice) -> "Points":
        return Points(self.observation[index], self.state[index], self.step[index])

    def chunks(self) -> list["Points"]:
        size = per_chunk(self.observation.shape[1])
        return [self.select(slice(i, i + size)) for i in range(0, len(self.step), size)]


class Targets(NamedTuple):
    points: Points
    target: Tensor  # [N]
    old: Tensor  # [N] the predictions before the fit
    weight: Tensor  # [N] 0 for padding


class Baseline:
    """Predicts zero. Other baselines override what they need."""

    sees_clock = False  # whether it can tell how near the time limit is
    trained_with_policy = False  # by the algorithm's own loss, so that `fit` is not called
    fits_whole_returns = False  # and not the lambda-returns that the advantages come from
    value_head: "SharedBaseline | None" = None  # its part that reads the policy's trunk, if any

    def __init__(self) -> None:
        self.network = nn.Module()  # all that it has learned

    def predict(self, points: Points) -> Tensor:
        """Values [N]."""
        return torch.zeros(len(points.step), device=points.step.device)

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        """Move the predictions, which were `value` [N], towards `target` [N]."""
        return {}

    def warmth(self, progress: float) -> float:
        """The share of its learning rate that the next fit has. It is 1 after any warm-up."""
        return 1.0

    def steps_on(self, size: int) -> int:
        """How many compiled gradient steps it takes to fit `size` points."""
        return 0

    @property
    def is_zero(self) -> bool:
        return type(self).predict is Baseline.predict

    def state_dict(self) -> State:
        """Whatever else a resume needs beside the network, such as an optimizer's state."""
        return {}

    def load_state_dict(self, state: State) -> None:
        pass


def squared_error(
    prediction: Tensor, target: Tensor, old: Tensor, clip_range: float | None
) -> Tensor:
    """Half the squared error. Moving further than `clip_range` from `old` gains nothing."""
    error = (prediction - target).square()
    if clip_range is not None:
        clipped = old + (prediction - old).clamp(-clip_range, clip_range)
        error = error.maximum((clipped - target).square())
    return error / 2


def ridge_regression(features: Tensor, target: Tensor, ridge: float) -> Tensor:
    """The w that minimises |F w - y|^2 + ridge |w|^2, once large features are scaled down to 1."""
    features, target = features.double(), target.double()
    gram = features.T @ features
    scale = (gram.diagonal() / len(features)).clamp(min=1).rsqrt()
    gram = gram * scale * scale[:, None] + torch.full_like(scale, ridge).diag()
    return scale * torch.linalg.solve(gram, scale * (features.T @ target))


class LinearFeatureBaseline(Baseline):
    """Least squares on [o, o^2, u, u^2, u^3, 1], where u is the step of the episode / 100.

    From Duan et al. (2016). o is the clipped observation, with the policy's recurrent state.

    A batch may hold only one stretch of every episode, and a cubic in time cannot be trusted beyond
    it. So the fit also has recent samples of the steps that the batch lacks, and the clock stops at
    the last step in the fit. Those samples weigh little, because they are of older policies.
    """

    sees_clock = True
    fits_whole_returns = True

    def __init__(self, *, policy: Policy, ridge: Annotated[PositiveFloat, Key.ADJUSTABLE]) -> None:
        self._inputs, self._ridge = policy.inputs.critic, ridge
        pixels = sum(shape[0] * POOLED**2 for shape in self._inputs.image_shapes)
        size = 2 * (self._inputs.vector_size + pixels + policy.state_size) + 4
        if size > MOST_FEATURES:
            raise InputError(
                f"baseline=linear_feature would have {size:,} features, and its limit is "
                f"{MOST_FEATURES:,}. Use baseline=mlp."
            )
        self.network = nn.Module()
        self._weights = torch.zeros(size, dtype=torch.float64, device=policy.inputs.device)
        self._last_step = self._weights.new_zeros((), dtype=torch.int64)
        self.network.register_buffer("weights", self._weights)
        self.network.register_buffer("last_step", self._last_step)
        # Each row: features, target, step, and its age in steps of episode that batches covered.
        self._retained = self._weights.new_zeros(0, size + 3)

    def predict(self, points: Points) -> Tensor:
        return self._features(points) @ self._weights

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        steps = points.step.unique()
        earlier = self._earlier(steps)
        self._last_step.copy_(torch.cat([earlier[:, -2], points.step]).max())
        features = torch.cat([self._features(chunk) for chunk in points.chunks()])
        new = torch.column_stack([features, target, points.step, torch.zeros_like(target)])
        weight = min(1, EARLIER_WEIGHT * len(new) / max(1, len(earlier)))
        rows = torch.cat([earlier * weight**0.5, new])
        self._weights.copy_(ridge_regression(rows[:, :-3], rows[:, -3], self._ridge))
        room = MOST_RETAINED * len(steps) / (int(self._last_step) + 1)
        self._retained = torch.cat([earlier, new[:: math.ceil(new.numel() / room)]])
        return {}

    def refitted(self, points: Points, target: Tensor) -> Self:
        """Another baseline, which knows only these points. This one stays as it is."""
        other = copy.copy(self)
        other._last_step = points.step.max()
        other._weights = ridge_regression(other._features(points), target, self._ridge)
        return other

    def _earlier(self, steps: Tensor) -> Tensor:
        """The retained rows for steps other than these.

        One that has lasted two episodes is of a step that episodes no longer reach, and goes.
        """
        rows = self._retained[~torch.isin(self._retained[:, -2], steps.double())]
        rows[:, -1] += len(steps)
        return rows[rows[:, -1] <= 2 * (self._last_step + 1)]

    def state_dict(self) -> State:
        return {"retained": self._retained}

    def load_state_dict(self, state: State) -> None:
        self._retained = state["retained"].to(self._inputs.device)

    def _features(self, points: Points) -> Tensor:
        vector, images = self._inputs(points.observation)
        pooled = [nn.functional.adaptive_avg_pool2d(image, POOLED).flatten(1) for image in images]
        o = torch.cat([vector, *pooled, points.state], 1).double().clamp(-CLIP, CLIP)
        u = points.step.minimum(self._last_step).double()[:, None] / 100
        return torch.cat([o, o**2, u, u**2, u**3, torch.ones_like(u)], 1)


class SharedBaseline(Baseline):
    """A value head on the policy's trunk.

    An algorithm that takes minibatch gradient steps trains the trunk on the value error too. Any
    other keeps the trunk to itself, inside its trust region; then `fit` solves for the head.
    """

    def __init__(
        self,
        *,
        policy: NetworkPolicy,
        value_coeff: Annotated[PositiveFloat, Key.ADJUSTABLE],
        clip_range: Annotated[PositiveFloat | None, Key.ADJUSTABLE],
    ) -> None:
        if not policy.has_trunk:
            raise InputError("baseline=shared needs a built-in network policy. Use baseline=mlp.")
        if policy.inputs.privileged:
            raise InputError(
                "baseline=shared sees only what the policy does, so it cannot read "
                "env.critic_keys or a global state. Use baseline=mlp."
            )
        self.policy, self.value_coeff, self.clip_range = policy, value_coeff, clip_range
        self.network = self.head = initialised(nn.Linear(policy.feature_size, 1), "orthogonal", 1)
        self.value_head = self

    def predict(self, points: Points) -> Tensor:
        return self.head(self._features(points)).squeeze(-1)

    def with_policy(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        """The policy's distribution and the values [T, B], from one pass through the trunk."""
        features, _ = self.policy.trunk(observation, state, reset)
        return self.policy.distribution(features, observation), self.head(features).squeeze(-1)

    @torch.no_grad()
    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        features = torch.cat([self._features(chunk) for chunk in points.chunks()])
        with_bias = nn.functional.pad(features, (0, 1), value=1)
        weights = ridge_regression(with_bias, target, _HEAD_RIDGE)
        self.head.weight[0], self.head.bias[0] = weights[:-1], weights[-1]
        return {}

    def _features(self, points: Points) -> Tensor:
        reset = (points.step == 0)[None]
        return self.policy.trunk(points.observation[None], points.state, reset)[0][0]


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
        layer_norm: Annotated[bool, Key.ARCHITECTURE],
        init: Init,
        clip_range: Annotated[PositiveFloat | None, Key.ADJUSTABLE],
        optimizer: MinibatchOptimizer,
        warmup_epochs: Annotated[NonNegativeInt, Key.ADJUSTABLE],
    ) -> None:
        self._inputs, self._rng = policy.inputs.critic, rng
        self._warmup_epochs, self._fits = warmup_epochs, 0
        self.clip_range, self._optimizer = clip_range, optimizer
        if cnn == "auto":
            own_images = self._inputs.image_shapes and not policy.inputs.image_shapes
            cnn = "nature" if own_images else convolutions_to_match(policy)
        self._has_cnn = cnn is not None
        self._encoder = Encoder(
            self._inputs,
            cnn=cnn,
            hidden_sizes=hidden_sizes,
            activation=activation,
            init=init,
            extra_size=policy.state_size,
            layer_norm=layer_norm,
        )
        self._output = initialised(nn.Linear(self._encoder.size, 1), init, output_gain=1.0)
        self.network = nn.ModuleDict({"encoder": self._encoder, "output": self._output})
        self._extend()
        optimizer.attach(self.network.to(policy.inputs.device).parameters(), "baseline")

    def _extend(self) -> None:
        """Add to the network before the optimizer is made."""

    def predict(self, points: Points) -> Tensor:
        return self._forward(points)

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        self._optimizer.schedule(progress, self.warmth(progress))
        self._fits += 1
        targets = Targets(points, target, value, torch.ones_like(target))
        minibatches = self._optimizer.minibatches(len(target), 1, self._rng)
        rows = compiled(self.gradient_step).over(targets, minibatches)
        return {"value_loss": fmean(row["value_loss"] for row in rows)}

    def warmth(self, progress: float) -> float:
        share = (self._fits + 1) / max(self._warmup_epochs, 1)
        if self._optimizer.lr_schedule != "constant":  # or a short run never has much of its rate
            share = max(share, progress / _WARM_BY)
        return min(share, 1)

    def gradient_step(self, minibatch: Targets) -> Scalars:
        points, target, old, weight = minibatch
        loss = (self._loss(self._forward(points), target, old) * weight).sum() / weight.sum()
        self._optimizer.step(loss)
        return {"value_loss": loss}

    def steps_on(self, size: int) -> int:
        return self._optimizer.steps_on(size)

    def _forward(self, points: Points) -> Tensor:
        inputs = self._inputs(points.observation, channels_last=self._has_cnn)
        return self._output(self._encoder(inputs, points.state)).squeeze(-1)

    def _loss(self, output: Tensor, target: Tensor, old: Tensor) -> Tensor:
        """[N]"""
        return squared_error(output, target, old, self.clip_range)

    def state_dict(self) -> State:
        warming = {"fits": self._fits} if self._fits < self._warmup_epochs else {}
        return self._optimizer.state_dict() | warming

    def load_state_dict(self, state: State) -> None:
        self._optimizer.load_state_dict(state)
        self._fits = state.get("fits", self._warmup_epochs)


class GaussianMlpBaseline(MlpBaseline):
    """Maximises a Gaussian likelihood of the targets, standardised anew at every fit.

    So it suits returns of any scale. When the standardisation moves, the output layer moves to
    match (van Hasselt et al., 2016), and the predictions change only by their mean error.
    """

    def _extend(self) -> None:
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
