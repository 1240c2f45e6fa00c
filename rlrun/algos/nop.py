"""No learning: collects and logs, to measure an environment or a fixed policy."""

from dataclasses import dataclass

from rlrun.algos.algorithm import Algorithm
from rlrun.types import Metrics, Sampler


@dataclass(kw_only=True)
class NOP(Algorithm):
    refuses_baseline = True

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        sampler.collect(self.policy.actor(), self.batch_size)
        return {}

    def check(self) -> None:
        """Any policy will do, with weights or without."""
