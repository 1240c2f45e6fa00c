"""PPO with an adaptive KL penalty: Schulman et al. (2017), section 4.

Maximises E[A pi(a|s) / pi_old(a|s) - beta KL(pi_old || pi)]. After each update, beta rises if the
KL was well above its target and falls if it was well below.
"""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, PositiveFloat
from torch import Tensor

from rlrun.algos.ascent import Ascent
from rlrun.algos.multiplier import Multiplier
from rlrun.algos.policy_gradient import PolicyGradient
from rlrun.algos.samples import Samples
from rlrun.nets.distributions import Distribution
from rlrun.types import Metrics


@dataclass(kw_only=True)
class PPOPenalty(PolicyGradient):
    ascent: Ascent
    penalty: PositiveFloat
    penalty_kl: PositiveFloat
    penalty_tolerance: Annotated[float, Field(ge=1)]
    penalty_factor: Annotated[float, Field(ge=1)]
    multiplier: Multiplier = field(init=False, default_factory=lambda: Multiplier(1e-3, 1e3))

    def improve(self, samples: Samples, progress: float) -> Metrics:
        metrics = self.ascent.follow(self.objective, samples, progress)
        self.multiplier.steer(
            samples.measure_kl(self.policy),
            self.penalty_kl,
            tolerance=self.penalty_tolerance,
            factor=self.penalty_factor,
        )
        return metrics

    def objective(
        self, new: Distribution, samples: Samples, progress: float
    ) -> tuple[Tensor, Metrics]:
        beta = self.penalty * self.multiplier.value
        return samples.surrogate(new) - beta * samples.kl(new), {"penalty": beta}
