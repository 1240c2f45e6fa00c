"""A value head on the policy's trunk."""

from typing import Annotated

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.baseline import Baseline, Points, ridge_regression
from rlrun.nets.distributions import Distribution
from rlrun.nets.layers import initialised
from rlrun.nets.network_policy import NetworkPolicy
from rlrun.nets.policy import Policy
from rlrun.types import Metrics

_RIDGE = 0.01  # any more would shrink away the faint features of a new memory layer


class SharedBaseline(Baseline):
    """An algorithm that descends by minibatches trains the trunk on its error too.

    Any other keeps the trunk to itself, inside its trust region; then `fit` solves for the head.
    """

    def __init__(
        self,
        *,
        policy: Policy,
        value_coeff: Annotated[PositiveFloat, Key.ADJUSTABLE],
        clip_range: Annotated[PositiveFloat | None, Key.ADJUSTABLE],
    ) -> None:
        if not isinstance(policy, NetworkPolicy):
            raise InputError("baseline=shared needs a built-in network policy. Use baseline=mlp.")
        self.policy, self.value_coeff, self.clip_range = policy, value_coeff, clip_range
        self.network = self.head = initialised(nn.Linear(policy.feature_size, 1), "orthogonal", 1)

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
        weights = ridge_regression(nn.functional.pad(features, (0, 1), value=1), target, _RIDGE)
        self.head.weight[0], self.head.bias[0] = weights[:-1], weights[-1]
        return {}

    def _features(self, points: Points) -> Tensor:
        reset = (points.step == 0)[None]
        return self.policy.trunk(points.observation[None], points.state, reset)[0][0]
