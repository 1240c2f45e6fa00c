"""Proximal policy optimisation: Schulman et al. (2017).

Maximises E[min(r A, clip(r, 1 - e, 1 + e) A)], where r = pi(a|s) / pi_old(a|s).
"""

from dataclasses import dataclass

from pydantic import PositiveFloat
from torch import Tensor

from rlrun.algos.ascent import Ascent
from rlrun.algos.fused import ppo as fused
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
        if type(self).objective is PPO.objective and fused.covers(self.ascent):
            steps = fused.steps(self.ascent, samples, self.epsilon(progress), progress)
            return self.ascent.repeat(steps, samples, progress)
        return self.ascent.follow(self.objective, samples, progress)

    def objective(
        self, new: Distribution, samples: Samples, progress: float
    ) -> tuple[Tensor, Metrics]:
        epsilon = self.epsilon(progress)
        gain, clipped = clipped_gain(samples.ratio(new), samples.advantage, epsilon)
        metrics = {"clip_fraction": samples.mean(clipped).item(), "clip_range": epsilon}
        return samples.mean(gain), metrics

    def epsilon(self, progress: float) -> float:
        return scheduled(self.clip_range, self.clip_range_schedule, progress)


def clipped_gain(ratio: Tensor, advantage: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    """For each step, and whether its ratio was clipped."""
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    return (ratio * advantage).minimum(clipped * advantage), ratio != clipped
