"""The vanilla policy gradient: Williams (1992), with a baseline.

Maximises E[A log pi(a|s)]. On batches of a few steps it is A2C (Mnih et al., 2016).
"""

from dataclasses import dataclass, field

from torch import Tensor

from rlrun.algos.on_policy import PolicyGradient, Samples
from rlrun.algos.updater import PolicyUpdater
from rlrun.compile import Scalar, Scalars
from rlrun.nets.distributions import Distribution
from rlrun.types import Metrics


@dataclass(kw_only=True)
class VPG(PolicyGradient):
    updater: PolicyUpdater = field(metadata={"saved_as": "ascent"})

    def improve(self, samples: Samples, progress: float) -> Metrics:
        return self.updater.maximise(self.objective, samples, progress)

    def objective(
        self, new: Distribution, samples: Samples, progress: Scalar
    ) -> tuple[Tensor, Scalars]:
        return samples.weighted_log_prob(new), {}
