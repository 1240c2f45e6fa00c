"""Episodic reward-weighted regression: Kober and Peters (2009), as in Duan et al. (2016).

Maximises E[(A - min A) log pi(a|s)] by L-BFGS: the policy imitates its own better actions.
"""

from dataclasses import dataclass

from pydantic import PositiveInt
from torch import Tensor

from rlrun.algos.on_policy import PolicyGradient, Samples
from rlrun.errors import InputError
from rlrun.maths.optimization import flat_gradient, minimise
from rlrun.types import Metrics


@dataclass(kw_only=True)
class ERWR(PolicyGradient):
    lbfgs_iterations: PositiveInt

    def improve(self, samples: Samples, progress: float) -> Metrics:
        def loss() -> Tensor:
            new = samples.under(self.policy)
            return -samples.weighted_log_prob(new) - self.entropy.bonus(new, samples, progress)

        parameters = self.policy.trainable()
        norm = float(flat_gradient(loss(), parameters).norm())
        return {"policy_loss": minimise(loss, parameters, self.lbfgs_iterations), "grad_norm": norm}

    def check(self) -> None:
        super().check()
        if not self.positive_adv:
            raise InputError(
                "ERWR needs algo.positive_adv=true: with negative weights, its likelihood has no "
                "maximum. For signed advantages, use algo=vpg."
            )
