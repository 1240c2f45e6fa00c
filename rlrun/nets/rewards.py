"""From raw rewards to those that an algorithm learns from."""

import numpy as np
import torch
from pydantic import PositiveFloat

from rlrun.maths.returns import running_returns
from rlrun.nets.inputs import CLIP
from rlrun.nets.moments import EPSILON, Moments
from rlrun.types import Array, Batch, State


class RewardScaler:
    """Clips, then normalises, then scales.

    Normalising divides by the standard deviation of the discounted return. It never divides by less
    than the typical reward, or short episodes that pay 1,000 or 1,001 would be clipped alike.
    """

    def __init__(
        self,
        *,
        normalize_reward: bool,
        reward_scale: PositiveFloat,
        reward_clip: PositiveFloat | None,
    ) -> None:
        self._normalize, self._scale = normalize_reward, reward_scale
        self._clip = reward_clip or np.inf
        self._moments = Moments(2)  # of the return, and of the squared reward
        self._returns = np.zeros(1)  # of each environment's present episode

    @property
    def network(self) -> Moments:
        return self._moments

    def __call__(self, reward: Array) -> Array:
        reward = reward.clip(-self._clip, self._clip)
        if self._normalize:
            variance = max(float(self._moments.variance[0]), float(self._moments.mean[1]))
            reward = (reward / (variance + EPSILON) ** 0.5).clip(-CLIP, CLIP)
        return reward * self._scale

    def update(self, batch: Batch, discount: float) -> None:
        if not self._normalize:
            return
        reward = batch.reward.clip(-self._clip, self._clip)
        returns = running_returns(
            reward=reward, first=batch.step == 0, previous=self._returns, discount=discount
        )
        self._returns = returns[-1]
        self._moments.update(torch.from_numpy(np.stack([returns, reward**2], -1)[batch.valid]))

    def state_dict(self) -> State:
        return {"returns": self._returns}

    def load_state_dict(self, state: State) -> None:
        self._returns = state["returns"]
