"""Trust region policy optimisation: Schulman et al. (2015).

Maximises E[A pi(a|s) / pi_old(a|s)] subject to E[KL(pi_old || pi)] <= max_kl_step.
Without the line search, it is the truncated natural policy gradient (Duan et al., 2016).
"""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.on_policy import AdaptiveFactor, PolicyGradient, Samples
from rlrun.compile import compiled
from rlrun.maths.optimization import (
    Accept,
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
from rlrun.nets.policy import Policy
from rlrun.types import Array, Metrics


@dataclass(kw_only=True)
class TrustRegion:
    """A natural gradient step, cut back by a line search. MAML takes it too."""

    max_kl_step: PositiveFloat
    cg_iterations: PositiveInt
    cg_damping: NonNegativeFloat
    fisher_fraction: Annotated[float, Field(gt=0, le=1)]
    backtrack_ratio: Annotated[float, Field(gt=0, lt=1)]
    max_backtracks: NonNegativeInt

    def fisher_subsample(self, count: int, rng: np.random.Generator) -> Array:
        """Which of `count` items estimate the Fisher matrix."""
        return rng.permutation(count)[: math.ceil(self.fisher_fraction * count)]

    def constrained_step(
        self, policy: Policy, gradient: Tensor, fisher: Product, max_kl: float, accept: Accept
    ) -> Metrics:
        """Move the policy as far along the natural gradient as `accept` allows."""
        step = natural_step(
            lambda v: fisher(v) + self.cg_damping * v, gradient, max_kl, self.cg_iterations
        )
        ratio, tries = self.backtrack_ratio, self.max_backtracks
        scale = line_search(policy.trainable(), step, accept, ratio, tries)
        return {"grad_norm": float(gradient.norm()), "line_search_scale": scale}


@dataclass(kw_only=True)
class TRPO(TrustRegion, PolicyGradient):
    max_kl_step_schedule: Schedule
    kl_constraint: Literal["hard", "soft"]
    lbfgs_iterations: PositiveInt
    penalty_tries: PositiveInt
    penalty: AdaptiveFactor = field(init=False, default_factory=lambda: AdaptiveFactor(0.01, 1e6))

    def improve(self, samples: Samples, progress: float) -> Metrics:
        max_kl = scheduled(self.max_kl_step, self.max_kl_step_schedule, progress)
        before, _ = self._objective_and_kl(samples, progress)
        gradient = flat_gradient(before, self.policy.trainable())
        if self.kl_constraint == "soft":
            self._improve_softly(samples, max_kl, progress)
            return {"grad_norm": float(gradient.norm()), "penalty": self.penalty.value}

        @torch.no_grad()
        def accept() -> bool:
            objective, kl = self._objective_and_kl(samples, progress)
            return bool(objective > before and kl <= max_kl)

        fisher = self.fisher_product(samples)
        return self.constrained_step(self.policy, gradient, fisher, max_kl, accept)

    def planned_updates(self, epochs: float, size: int) -> float:
        products = self.cg_iterations + 1 if self.batch_size.steps else 0
        return super().planned_updates(epochs, size) + epochs * products

    def fisher_product(self, samples: Samples) -> Product:
        """v -> F v, where F is the Hessian of the KL on a share of the samples."""
        chosen = self.fisher_subsample(len(samples), self.rng)
        subset = samples.select(self.policy.inputs.tensor(chosen))
        product = compiled(self.kl_hessian_product)
        if product.is_native and self.batch_size.steps and not product.pads:  # one build serves
            return partial(product, subset)
        return self._kl_hessian(subset)

    def kl_hessian_product(self, samples: Samples, v: Tensor) -> Tensor:
        return self._kl_hessian(samples)(v)

    def _kl_hessian(self, samples: Samples) -> Product:
        parameters = self.policy.trainable()
        kl = samples.kl(samples.under(self.policy))
        grad = flat_gradient(kl, parameters, differentiable=True)
        return lambda v: flat_gradient(grad @ v, parameters)

    def _improve_softly(self, samples: Samples, max_kl: float, progress: float) -> None:
        """Maximise objective - penalty KL, halving or doubling to the least penalty that works."""
        parameters = self.policy.trainable()
        start = best = flatten(parameters)

        def loss() -> Tensor:
            objective, kl = self._objective_and_kl(samples, progress)
            return self.penalty.value * kl - objective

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

    def _objective_and_kl(self, samples: Samples, progress: float) -> tuple[Tensor, Tensor]:
        new = samples.under(self.policy)
        return samples.surrogate(new) + self.entropy.bonus(new, samples, progress), samples.kl(new)
