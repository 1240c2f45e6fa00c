"""Proximal policy optimisation: Schulman et al. (2017).

Maximises E[min(r A, clip(r, 1 - e, 1 + e) A)], where r = pi(a|s) / pi_old(a|s).
"""

from dataclasses import dataclass

from pydantic import PositiveFloat
from torch import Tensor

from rlrun.algos.ascent import Ascent
from rlrun.algos.policy_gradient import PolicyGradient
from rlrun.algos.samples import Samples
from rlrun.maths.schedules import Schedule, scheduled
from rlrun.nets.distributions import Distribution
from rlrun.types import Metrics


@dataclass(kw_only=True)
class PPO(PolicyGradient):
    ascent: Ascent
    clip_range: PositiveFloat
    clip_range_schedule: Schedule

    def improve(self, samples: Samples, progress: float) -> Metrics:
        return self.ascent.follow(self.objective, samples, progress)

    def objective(
        self, new: Distribution, samples: Samples, progress: float
    ) -> tuple[Tensor, Metrics]:
        epsilon = scheduled(self.clip_range, self.clip_range_schedule, progress)
        ratio = samples.ratio(new)
        clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
        gain = (ratio * samples.advantage).minimum(clipped * samples.advantage)
        clip_fraction = samples.mean(ratio != clipped).item()
        return samples.mean(gain), {"clip_fraction": clip_fraction, "clip_range": epsilon}
