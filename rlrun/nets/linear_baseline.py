"""The linear baseline of Duan et al. (2016), Benchmarking deep reinforcement learning."""

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.errors import InputError
from rlrun.nets.baseline import Baseline, Points, ridge_regression
from rlrun.nets.inputs import CLIP
from rlrun.nets.policy import Policy
from rlrun.types import Metrics

POOLED = 6  # images are averaged down to this many pixels a side
MOST_FEATURES = 10_000


class LinearFeatureBaseline(Baseline):
    """Least squares on [o, o^2, u, u^2, u^3, 1], where u is the step of the episode / 100.

    o is the observation, clipped, together with the policy's memory.
    """

    sees_clock = True
    fits_whole_returns = True

    def __init__(self, *, policy: Policy, ridge: PositiveFloat) -> None:
        self._inputs, self._ridge = policy.inputs, ridge
        pixels = sum(shape[0] * POOLED**2 for shape in policy.inputs.image_shapes)
        size = 2 * (policy.inputs.vector_size + pixels + policy.state_size) + 4
        if size > MOST_FEATURES:
            raise InputError(
                f"baseline=linear_feature would have {size:,} features, and its limit is "
                f"{MOST_FEATURES:,}. Use baseline=mlp."
            )
        self.network = nn.Module()
        self._weights = torch.zeros(size, dtype=torch.float64)
        self.network.register_buffer("weights", self._weights)

    def predict(self, points: Points) -> Tensor:
        return self._features(points) @ self._weights

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        features = torch.cat([self._features(chunk) for chunk in points.chunks()])
        self._weights.copy_(ridge_regression(features, target, self._ridge))
        return {}

    def _features(self, points: Points) -> Tensor:
        vector, images = self._inputs(points.observation)
        pooled = [nn.functional.adaptive_avg_pool2d(image, POOLED).flatten(1) for image in images]
        o = torch.cat([vector, *pooled, points.state], 1).double().clamp(-CLIP, CLIP)
        u = points.step.double()[:, None] / 100
        return torch.cat([o, o**2, u, u**2, u**3, torch.ones_like(u)], 1)
