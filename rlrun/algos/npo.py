"""garage's NPO: gradient ascent on a choice of objective, with no limit on the KL.

`vanilla` is that of VPG, `surrogate` that of TRPO and `surrogate_clip` that of PPO.
"""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from rlrun.algos.ppo import PPO
from rlrun.algos.samples import Samples
from rlrun.nets.distributions import Distribution
from rlrun.types import Metrics


@dataclass(kw_only=True)
class NPO(PPO):
    pg_loss: Literal["vanilla", "surrogate", "surrogate_clip"]

    def objective(
        self, new: Distribution, samples: Samples, progress: float
    ) -> tuple[Tensor, Metrics]:
        match self.pg_loss:
            case "vanilla":
                return samples.weighted_log_prob(new), {}
            case "surrogate":
                return samples.surrogate(new), {}
            case "surrogate_clip":
                return super().objective(new, samples, progress)
