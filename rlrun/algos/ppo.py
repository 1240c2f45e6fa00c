"""Proximal policy optimisation: Schulman et al. (2017).

Maximises E[min(r A, clip(r, 1 - e, 1 + e) A)], where r = pi(a|s) / pi_old(a|s).
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import PositiveFloat
from torch import Tensor

from rlrun.algos.on_policy import AdaptiveFactor, PolicyGradient, Samples
from rlrun.algos.updater import PolicyUpdater
from rlrun.compile import Scalar, Scalars
from rlrun.maths.optimization import Schedule, scheduled
from rlrun.nets.distributions import Distribution
from rlrun.types import AtLeastOne, Metrics


@dataclass(kw_only=True)
class PPO(PolicyGradient):
    updater: PolicyUpdater = field(metadata={"saved_as": "ascent"})
    clip_range: PositiveFloat
    clip_range_schedule: Schedule

    def improve(self, samples: Samples, progress: float) -> Metrics:
        return self.updater.maximise(self.objective, samples, progress)

    def objective(
        self, new: Distribution, samples: Samples, progress: Scalar
    ) -> tuple[Tensor, Scalars]:
        epsilon = self.epsilon(progress)
        gain, clipped = clipped_surrogate(samples.ratio(new), samples.advantage, epsilon)
        metrics = {"clip_fraction": samples.mean(clipped), "clip_range": epsilon}
        return samples.mean(gain), metrics

    def epsilon(self, progress: Scalar) -> Scalar:
        return scheduled(self.clip_range, self.clip_range_schedule, progress)


def clipped_surrogate(ratio: Tensor, advantage: Tensor, epsilon: Any) -> tuple[Tensor, Tensor]:
    """Its value for each step, and whether its ratio was clipped."""
    clipped = ratio.clamp(1 - epsilon, 1 + epsilon)
    return (ratio * advantage).minimum(clipped * advantage), ratio != clipped


@dataclass(kw_only=True)
class PPOPenalty(PolicyGradient):
    """PPO with an adaptive KL penalty, from section 4 of the paper.

    Maximises E[r A - beta KL(pi_old || pi)]. After each update, beta rises if the KL was well above
    its target and falls if it was well below.
    """

    updater: PolicyUpdater = field(metadata={"saved_as": "ascent"})
    penalty: PositiveFloat
    penalty_kl: PositiveFloat
    penalty_tolerance: AtLeastOne
    penalty_factor: AtLeastOne
    multiplier: AdaptiveFactor = field(
        init=False, default_factory=lambda: AdaptiveFactor(1e-3, 1e3)
    )

    def improve(self, samples: Samples, progress: float) -> Metrics:
        metrics = self.updater.maximise(self.objective, samples, progress)
        self.multiplier.adapt(
            samples.measure_kl(self.policy),
            self.penalty_kl,
            tolerance=self.penalty_tolerance,
            factor=self.penalty_factor,
        )
        return metrics

    def objective(
        self, new: Distribution, samples: Samples, progress: Scalar
    ) -> tuple[Tensor, Scalars]:
        beta = self.penalty * self.multiplier.value
        return samples.surrogate(new) - beta * samples.kl(new), {"penalty": beta}


@dataclass(kw_only=True)
class NPO(PPO):
    """garage's NPO: gradient ascent on a choice of objective, with no limit on the KL.

    `vanilla` is that of VPG, `surrogate` that of TRPO and `surrogate_clip` that of PPO.
    """

    pg_loss: Literal["vanilla", "surrogate", "surrogate_clip"]

    def objective(
        self, new: Distribution, samples: Samples, progress: Scalar
    ) -> tuple[Tensor, Scalars]:
        match self.pg_loss:
            case "vanilla":
                return samples.weighted_log_prob(new), {}
            case "surrogate":
                return samples.surrogate(new), {}
            case "surrogate_clip":
                return super().objective(new, samples, progress)
