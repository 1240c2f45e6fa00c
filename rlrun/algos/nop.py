"""No learning: collects and logs, to measure an environment or a fixed policy."""

from dataclasses import dataclass

from rlrun.algos.algorithm import Algorithm, refuse_baseline
from rlrun.nets.baselines import Baseline
from rlrun.types import Metrics, Sampler


@dataclass(kw_only=True)
class NOP(Algorithm):
    baseline: Baseline

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        sampler.collect(self.policy.actor(), self.batch_size)
        return {}

    def check(self) -> None:
        refuse_baseline(self.baseline, "NOP")
