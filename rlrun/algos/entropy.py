"""Rewarding a policy for staying random."""

from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor

from rlrun.algos.samples import Samples
from rlrun.errors import InputError
from rlrun.maths.schedules import Schedule, scheduled
from rlrun.nets.distributions import Distribution
from rlrun.types import Settings


@dataclass(frozen=True, kw_only=True)
class Entropy(Settings):
    """`regularized` adds c H to the objective; `max`, to each reward and so to the values."""

    entropy_method: Literal["regularized", "max", "none"]
    entropy_coeff: NonNegativeFloat
    entropy_coeff_schedule: Schedule
    entropy_estimator: Literal["exact", "sampled"]
    entropy_softplus: bool

    def __post_init__(self) -> None:
        if self.entropy_method == "none" and self.entropy_coeff:
            raise InputError(
                f"algo.entropy_method=none contradicts algo.entropy_coeff={self.entropy_coeff}. "
                "Use algo.entropy_method=regularized or max, or algo.entropy_coeff=0."
            )
        if self.entropy_estimator == "sampled" and self.entropy_method != "max":
            raise InputError(
                "algo.entropy_estimator=sampled has a gradient of zero on average, so it cannot "
                "regularise. Use it with algo.entropy_method=max, or use "
                "algo.entropy_estimator=exact."
            )

    def coeff(self, method: str, progress: float) -> float:
        """The coefficient at this point of the run, or 0 if `method` is not the one in use."""
        if method != self.entropy_method:
            return 0.0
        return scheduled(self.entropy_coeff, self.entropy_coeff_schedule, progress)

    def of(self, distribution: Distribution, samples: Samples) -> Tensor:
        """H for each step [L, N]."""
        if self.entropy_estimator == "exact":
            entropy = distribution.entropy()
        else:
            entropy = -distribution.log_prob(samples.action)
        return torch.nn.functional.softplus(entropy) if self.entropy_softplus else entropy

    def bonus(self, new: Distribution, samples: Samples, progress: float) -> Tensor | float:
        """The term to add to an objective."""
        coeff = self.coeff("regularized", progress)
        return coeff * samples.mean(self.of(new, samples)) if coeff else 0.0
