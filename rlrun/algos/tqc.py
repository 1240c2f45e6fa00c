"""Truncated quantile critics: Kuznetsov et al. (2020).

SAC in which each critic predicts quantiles of the return. The targets are all the target critics'
quantiles but the highest few, which holds overestimation down more finely than a minimum does.
"""

from dataclasses import dataclass, field
from typing import Annotated

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.algos.sac import SAC
from rlrun.compile import uncompiled
from rlrun.data.replay import ReplayBatch
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.values import quantile_loss


@dataclass(kw_only=True)
class QuantileCritics(ActorCritic):
    n_quantiles: Annotated[int, Field(ge=2, le=1000), Key.ARCHITECTURE]

    def make_critics(self, *, outputs: int = 1, batch_norm: bool = False) -> nn.Module:
        return super().make_critics(outputs=self.n_quantiles)


@dataclass(kw_only=True)
class TQC(SAC):
    agent: QuantileCritics = field(metadata={"saved_as": None})
    dropped_quantiles: NonNegativeInt

    def critic_loss(
        self, minibatch: ReplayBatch, next_action: Tensor, bonus: Tensor
    ) -> tuple[Tensor, Tensor]:
        agent = self.agent
        with torch.no_grad():
            after = agent.next_value(minibatch, next_action)
            count = agent.n_critics * (agent.n_quantiles - self.dropped_quantiles)
            kept = ascending(after.transpose(0, 1).flatten(1))[:, :count] + bonus[:, None]
            targets = minibatch.reward[:, None] + minibatch.discount[:, None] * kept
        q = agent.value(agent.critics, minibatch.observation, minibatch.action)
        self.report_errors(q.mean(-1) - targets.mean(-1))
        return minibatch.mean(quantile_loss(q, targets)), q

    def combined(self, q: Tensor) -> Tensor:
        return q.mean((0, 2))

    def check(self) -> None:
        super().check()
        if self.dropped_quantiles >= self.agent.n_quantiles:
            raise InputError("algo.dropped_quantiles must be fewer than algo.n_quantiles.")


def ascending(values: Tensor) -> Tensor:
    """[N, K], sorted. NumPy's sort is many times as quick as torch's on short rows."""
    if values.device.type != "cpu":
        return values.sort().values
    values = values.clone()
    uncompiled(lambda rows: rows.numpy().sort(), values, changes=[values])
    return values
