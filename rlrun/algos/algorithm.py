"""What the epoch loop knows of an algorithm."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from rlrun.errors import InputError
from rlrun.nets.baseline import Baseline
from rlrun.nets.policy import Policy
from rlrun.nets.rewards import RewardScaler
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Batch, BatchSize, Metrics, Sampler, State, Stateful


@dataclass(kw_only=True)
class Algorithm:
    """The fields here come from the run. A subclass's further fields come from its YAML file."""

    reuses_batches: ClassVar[bool] = False  # whether it learns from `Batch.reused`
    batch_is_per_env: ClassVar[bool] = False  # whether each environment collects `batch_size`

    policy: Policy
    rewards: RewardScaler
    batch_size: BatchSize
    rng: np.random.Generator

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        """Collect and learn. `progress` is the share of the run's budget already spent."""
        raise NotImplementedError

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        """Measure what has been learned, and change nothing. A meta-learner adapts first."""
        return evaluator(self.policy)

    @property
    def evaluates_itself(self) -> bool:
        """If so, `rlrun eval` builds it and loads its `networks`. If not, the policy is enough."""
        return type(self).evaluate is not Algorithm.evaluate

    def networks(self) -> dict[str, nn.Module]:
        """What has been learned. `init_from=` carries these into a new run."""
        return {"policy": self.policy, "rewards": self.rewards.network}

    def state_dict(self) -> State:
        """Whatever else a resume needs: the generator, and every field that has a state."""
        parts = {name: part.state_dict() for name, part in self._stateful_fields().items()}
        return parts | {"rng": self.rng.bit_generator.state}

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        for name, part in self._stateful_fields().items():
            part.load_state_dict(state[name])

    def _stateful_fields(self) -> dict[str, Stateful]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: value
            for name, value in values.items()
            if hasattr(value, "state_dict") and not isinstance(value, nn.Module)
        }

    def check(self) -> None:
        """Raise `InputError` if the parts do not suit this algorithm. Runs before it starts."""
        if not self.policy.trainable():
            raise InputError(
                "This policy has no weights to train. Use policy=mlp, or algo=nop to only collect."
            )

    @contextmanager
    def normalising(self, batch: Batch, discount: float) -> Iterator[None]:
        """Hold the running statistics still while learning from `batch`, and then add it to them.

        Statistics that have seen nothing yet get the batch beforehand.
        """
        inputs, rewards = self.policy.inputs, self.rewards
        inputs_primed, rewards_primed = (
            bool(inputs.vector_moments.count),
            bool(rewards.network.count),
        )

        def add(to_inputs: bool, to_rewards: bool) -> None:
            if to_inputs:
                inputs.update(torch.from_numpy(batch.observation[batch.valid]))
            if to_rewards:
                rewards.update(batch, discount)

        add(not inputs_primed, not rewards_primed)
        yield
        add(inputs_primed, rewards_primed)


def refuse_baseline(baseline: Baseline, algorithm: str) -> None:
    """For an algorithm that would ignore one."""
    if type(baseline) is not Baseline:
        raise InputError(f"{algorithm} uses no baseline. Use baseline=zero.")
