"""Maximising a policy's objective by minibatch gradient steps, as VPG and PPO do."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveFloat
from torch import Tensor

from rlrun.algos.algorithm import mean_metrics
from rlrun.algos.fused.halves import MinibatchResult, in_halves
from rlrun.algos.on_policy import AdaptiveFactor, Entropy, Samples
from rlrun.nets.baselines import Baseline, squared_error
from rlrun.nets.distributions import Distribution
from rlrun.nets.fused.coverage import fusable_cnn
from rlrun.nets.fused.unroll import first_order
from rlrun.nets.optimizer import MinibatchOptimizer
from rlrun.nets.policy import Policy
from rlrun.types import Metrics, Settings, State

# (the policy now, a minibatch, progress) -> what to maximise, and metrics for the log
Objective = Callable[[Distribution, Samples, float], tuple[Tensor, Metrics]]
# (a minibatch's indices, a limit on the KL) -> metrics, or None with no update if it is past that
Step = Callable[[Tensor, float | None], Metrics | None]
Steps = AbstractContextManager[Step]  # the policy may not move until this context ends

KL_TOLERANCE = 1.5  # how far from `adaptive_lr_kl`, as a factor, before the learning rate changes
LR_FACTOR_LIMIT = 32.0  # and how far it may then stray from `lr`, either way


@dataclass(kw_only=True)
class PolicyUpdater(Settings):
    policy: Policy
    baseline: Baseline
    rng: np.random.Generator
    entropy: Entropy
    optimizer: MinibatchOptimizer
    target_kl: PositiveFloat | None
    adaptive_lr_kl: PositiveFloat | None

    def __post_init__(self) -> None:
        parameters = self.policy.trainable()
        if self.baseline.value_head:
            self.baseline.trained_with_policy = True
            parameters += self.baseline.network.parameters()
        self.optimizer.attach(parameters, "algo")
        self._lr_factor = AdaptiveFactor(1 / LR_FACTOR_LIMIT, LR_FACTOR_LIMIT)

    def maximise(self, objective: Objective, samples: Samples, progress: float) -> Metrics:
        """With the entropy bonus, and the loss of a value head that shares the policy's trunk."""

        def evaluate(minibatch: Samples) -> MinibatchResult:
            new, value_loss, value_metrics = self._forward(minibatch)
            gain, metrics = objective(new, minibatch, progress)
            loss = value_loss - gain - self.entropy.bonus(new, minibatch, progress)
            kl = minibatch.kl(new).item() if self.target_kl else 0.0
            metrics |= {"policy_loss": -gain.item()} | value_metrics
            return MinibatchResult(self.optimizer.gradients_of(loss), kl, metrics)

        def step(index: Tensor, kl_limit: float | None) -> Metrics | None:
            minibatch = samples.select(index)
            gradients, kl, metrics = (
                in_halves(evaluate, minibatch) if fusable_cnn(self.policy) else evaluate(minibatch)
            )
            if kl_limit and kl > kl_limit:
                return None
            return metrics | {"grad_norm": self.optimizer.apply_gradients(gradients)}

        with first_order(self.policy):
            return self.run(nullcontext(step), samples, progress)

    @np.errstate(all="ignore")  # the run reports a divergence itself
    def run(self, steps: Steps, samples: Samples, progress: float) -> Metrics:
        """Take a step on each minibatch of each pass, until the KL is past `target_kl`."""
        lr_factor = self._lr_factor.value if self.adaptive_lr_kl else 1.0
        lr = self.optimizer.schedule(progress, lr_factor)
        rows: list[Metrics] = []
        with steps as step:
            for index in self.optimizer.minibatches(len(samples), len(samples.reset), self.rng):
                if not (metrics := step(index, self.target_kl if rows else None)):
                    break
                rows.append(metrics)
        if self.adaptive_lr_kl:
            kl = samples.measure_kl(self.policy)
            self._lr_factor.adapt(kl, self.adaptive_lr_kl, tolerance=KL_TOLERANCE, factor=0.5)
        return mean_metrics(rows) | {"lr": lr, "updates": len(rows)}

    def _forward(self, samples: Samples) -> tuple[Distribution, Tensor | float, Metrics]:
        """The policy on `samples`, and the loss of a value head that shares its trunk."""
        if not (head := self.baseline.value_head):
            return samples.under(self.policy), 0.0, {}
        new, value = head.with_policy(samples.observation, samples.state[0], samples.reset)
        loss = samples.mean(squared_error(value, samples.target, samples.value, head.clip_range))
        return new, head.value_coeff * loss, {"value_loss": loss.item()}

    def state_dict(self) -> State:
        return {"descent": self.optimizer.state_dict(), "lr_factor": self._lr_factor.value}

    def load_state_dict(self, state: State) -> None:
        self.optimizer.load_state_dict(state["descent"])
        self._lr_factor.value = state["lr_factor"]
