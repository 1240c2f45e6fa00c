"""The linear baseline of Duan et al. (2016), Benchmarking deep reinforcement learning."""

import copy
import math
from typing import Annotated, Self

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.baseline import Baseline, Points, ridge_regression
from rlrun.nets.inputs import CLIP
from rlrun.nets.policy import Policy
from rlrun.types import Metrics, State

POOLED = 6  # images are averaged down to this many pixels a side
MOST_FEATURES = 10_000
EARLIER_WEIGHT = 0.1  # of all the earlier samples together, beside the batch
MOST_RETAINED = 2**20  # values from earlier batches, shared equally among an episode's steps


class LinearFeatureBaseline(Baseline):
    """Least squares on [o, o^2, u, u^2, u^3, 1], where u is the step of the episode / 100.

    o is the observation, clipped, together with the policy's memory.

    A batch may hold only one stretch of every episode, and a cubic in time cannot be trusted beyond
    it. So the fit also has recent samples of the steps that the batch lacks, and the clock stops at
    the last step in the fit. Those samples weigh little, because they are of older policies.
    """

    sees_clock = True
    fits_whole_returns = True

    def __init__(self, *, policy: Policy, ridge: Annotated[PositiveFloat, Key.ADJUSTABLE]) -> None:
        self._inputs, self._ridge = policy.inputs, ridge
        pixels = sum(shape[0] * POOLED**2 for shape in policy.inputs.image_shapes)
        size = 2 * (policy.inputs.vector_size + pixels + policy.state_size) + 4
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
