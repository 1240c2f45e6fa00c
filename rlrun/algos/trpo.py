"""Trust region policy optimisation: Schulman et al. (2015).

Maximises E[A pi(a|s) / pi_old(a|s)] subject to E[KL(pi_old || pi)] <= max_kl_step.
Without the line search, it is the truncated natural policy gradient (Duan et al., 2016).
"""

import math
from dataclasses import dataclass, field
from typing import Annotated, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.fused.fisher import fused_fisher_product
from rlrun.algos.on_policy import AdaptiveFactor, PolicyGradient
from rlrun.algos.samples import Samples
from rlrun.maths.optimization import (
    Product,
    Schedule,
    assign,
    flat_gradient,
    flatten,
    line_search,
    minimise,
    natural_step,
    scheduled,
)
from rlrun.nets.fused.coverage import fusable_simple_mlp
from rlrun.types import Metrics


@dataclass(kw_only=True)
class TRPO(PolicyGradient):
    max_kl_step: PositiveFloat
    max_kl_step_schedule: Schedule = "constant"
    kl_constraint: Literal["hard", "soft"]
    cg_iterations: PositiveInt
    cg_damping: NonNegativeFloat
    fisher_fraction: Annotated[float, Field(gt=0, le=1)]
    backtrack_ratio: Annotated[float, Field(gt=0, lt=1)]
    max_backtracks: NonNegativeInt
    lbfgs_iterations: PositiveInt
    penalty_tries: PositiveInt
    penalty: AdaptiveFactor = field(init=False, default_factory=lambda: AdaptiveFactor(0.01, 1e6))

    def improve(self, samples: Samples, progress: float) -> Metrics:
        max_kl = scheduled(self.max_kl_step, self.max_kl_step_schedule, progress)
        if self.kl_constraint == "soft":
            return self._improve_softly(samples, max_kl, progress)
        parameters = self.policy.trainable()
        before, _ = self._gain_and_kl(samples, progress)
        gradient = flat_gradient(before, parameters)
        fisher = self.fisher_product(samples)
        step = natural_step(fisher, gradient, max_kl, self.cg_iterations)

        @torch.no_grad()
        def good() -> bool:
            gain, kl = self._gain_and_kl(samples, progress)
            return bool(gain > before and kl <= max_kl)

        scale = line_search(parameters, step, good, self.backtrack_ratio, self.max_backtracks)
        return {"grad_norm": float(gradient.norm()), "line_search_scale": scale}

    def fisher_product(self, samples: Samples) -> Product:
        """v -> (F + damping I) v, where F is the Hessian of the KL on a share of the samples."""
        count = math.ceil(self.fisher_fraction * len(samples))
        chosen = self.rng.permutation(len(samples))[:count]
        subset = samples.select(self.policy.inputs.tensor(chosen))
        if fusable_simple_mlp(self.policy):
            fused = fused_fisher_product(self.policy, subset)
            return lambda v: fused(v) + self.cg_damping * v
        parameters = self.policy.trainable()
        slope = flat_gradient(subset.kl(subset.under(self.policy)), parameters, differentiable=True)
        return lambda v: flat_gradient(slope @ v, parameters) + self.cg_damping * v

    def _improve_softly(self, samples: Samples, max_kl: float, progress: float) -> Metrics:
        """Maximise gain - penalty KL, halving or doubling to the least penalty that suffices."""
        parameters = self.policy.trainable()
        start = best = flatten(parameters)
        gradient = flat_gradient(self._gain_and_kl(samples, progress)[0], parameters)

        def loss() -> Tensor:
            gain, kl = self._gain_and_kl(samples, progress)
            return self.penalty.value * kl - gain

        outcomes = set()
        for _ in range(self.penalty_tries):
            assign(parameters, start)
            minimise(loss, parameters, self.lbfgs_iterations)
            within = samples.measure_kl(self.policy) <= max_kl
            if within:
                best = flatten(parameters)
            outcomes.add(within)
            if len(outcomes) == 2:  # one penalty sufficed, and the next below it did not
                break
            tried = self.penalty.value
            self.penalty.scale(0.5 if within else 2.0)
            if self.penalty.value == tried:  # it is at a limit
                break
        assign(parameters, best)
        return {"grad_norm": float(gradient.norm()), "penalty": self.penalty.value}

    def _gain_and_kl(self, samples: Samples, progress: float) -> tuple[Tensor, Tensor]:
        new = samples.under(self.policy)
        return samples.surrogate(new) + self.entropy.bonus(new, samples, progress), samples.kl(new)
