"""From raw rewards to those that an algorithm learns from."""

import logging
from typing import Annotated

import numpy as np
import torch
from pydantic import PositiveFloat

from rlrun.marks import Key
from rlrun.maths.outliers import Outliers
from rlrun.maths.returns import running_returns
from rlrun.nets.inputs import CLIP
from rlrun.nets.moments import EPSILON, Moments
from rlrun.types import Array, Batch, State

log = logging.getLogger(__name__)

# A goal or a crash often pays hundreds of times what a step does, and is no fault.
_WILD = 1000.0  # times the rewards' scale
_LEAST_SCALE = 0.1
_PLAUSIBLE = 1e6  # times that scale: one below this is real once it has come on
_OCCASIONS = 3
_HELD = 100.0  # times that scale: a wild reward may be real, so it still outweighs the usual ones
_HELD_IN_REPLAY = 10.0  # where it is met again and again, and regains its size if it proves real


class RewardScaler:
    """Clips, then normalises, then scales.

    Normalising divides by the standard deviation of the discounted return. It never divides by less
    than the typical reward, or short episodes that pay 1,000 or 1,001 would be clipped alike.

    A wild reward is cut down to size, until so many like it have come that it must be real.
    """

    def __init__(
        self,
        *,
        normalize_reward: Annotated[bool, Key.LEARNER_SIDE],
        reward_scale: Annotated[PositiveFloat, Key.LEARNER_SIDE],
        reward_clip: Annotated[PositiveFloat | None, Key.LEARNER_SIDE],
    ) -> None:
        self._normalize, self._scale = normalize_reward, reward_scale
        self._clip = reward_clip or np.inf
        self._moments = Moments(2)  # of the return, and of the squared reward
        self._returns = np.zeros(1)  # of each environment's present episode
        self._recurring: list[float] = []  # a plausible wild reward from each collection with one
        self.outliers = Outliers(1, factor=_WILD, least_scale=_LEAST_SCALE, about_zero=True)

    @property
    def network(self) -> Moments:
        return self._moments

    def __call__(self, reward: Array) -> Array:
        return self._scaled(reward, _HELD)

    def replayed(self, reward: Array) -> Array:
        return self._scaled(reward, _HELD_IN_REPLAY)

    def _scaled(self, reward: Array, held: float) -> Array:
        reward = self.clipped(reward)
        if (wild := self._wild(reward)).any():
            reward = np.where(wild, np.sign(reward) * held * self.outliers.scale, reward)
        if self._normalize:
            variance = max(float(self._moments.variance[0]), float(self._moments.mean[1]))
            reward = (reward / (variance + EPSILON) ** 0.5).clip(-CLIP, CLIP)
        return reward * self._scale

    def clipped(self, reward: Array) -> Array:
        return reward.clip(-self._clip, self._clip)

    def _wild(self, reward: Array) -> Array:
        return np.abs(reward) > float(self.outliers.limit[0])

    def expect(self, size: float) -> None:
        """Rewards of up to this size are real, however rare."""
        self.outliers.expect(size)

    def screen(self, reward: Array) -> None:
        """Look for wild ones among new rewards [N], before anything learns from them."""
        reward = self.clipped(reward)
        wild, spoiled = self.outliers.screen(reward[:, None])
        if wild.any() and (size := np.abs(reward[wild]).min()) < _PLAUSIBLE * self.outliers.scale:
            self._recurring.append(float(size))
            self._believe_what_recurs()
        if spoiled.any():
            log.warning("An earlier reward has turned out to be wild, and is clipped from now on.")
            self._moments.count.zero_()
            self._moments.mean.zero_()
            self._moments.variance.fill_(1)
            self._returns = np.zeros(1)

    def _believe_what_recurs(self) -> None:
        """Soon, or the policy would learn to avoid a prize that it had seen cut down."""
        if len(self._recurring) >= _OCCASIONS:
            self.expect(10 * sorted(self._recurring)[-_OCCASIONS])

    def update(self, batch: Batch, discount: float) -> None:
        if not self._normalize:
            return
        reward = self.clipped(batch.reward)
        reward[self._wild(reward)] = 0
        returns = running_returns(
            reward=reward, first=batch.step == 0, previous=self._returns, discount=discount
        )
        self._returns = returns[-1]
        self._moments.update(torch.from_numpy(np.stack([returns, reward**2], -1)[batch.valid]))

    def state_dict(self) -> State:
        outliers = self.outliers.state_dict()
        return {"returns": self._returns, "outliers": outliers, "recurring": [*self._recurring]}

    def load_state_dict(self, state: State) -> None:
        self._returns = state["returns"]
        if "outliers" in state:  # since 0.3.0
            self.outliers.load_state_dict(state["outliers"])
            self._recurring = list(state["recurring"])
            self._believe_what_recurs()
