"""What the epoch loop knows of an algorithm."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError
from rlrun.nets.baselines import Baseline
from rlrun.nets.normalizers import RewardScaler
from rlrun.nets.outlier_log import OutlierLog
from rlrun.nets.policy import Policy
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Batch, BatchSize, Metrics, Sampler, State, Stateful


@dataclass(kw_only=True)
class Algorithm:
    """The fields here come from the run. A subclass's further fields come from its YAML file."""

    reuses_batches: ClassVar[bool] = False  # whether it learns from `Batch.reused`
    batch_is_per_env: ClassVar[bool] = False  # whether each environment collects `batch_size`
    needs_squashed_policy: ClassVar[bool] = False  # whether actions must come through tanh

    policy: Policy
    rewards: RewardScaler
    batch_size: BatchSize
    rng: np.random.Generator

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        """Collect and learn. `progress` is the share of the run's budget already spent."""
        raise NotImplementedError

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        """Measure what has been learned, and change nothing. A meta-learner adapts first.

        There are no figures while there is nothing to measure.
        """
        return evaluator(self.policy)

    @property
    def evaluates_itself(self) -> bool:
        """If so, `rlrun eval` builds it and loads its `networks`. If not, the policy is enough."""
        return type(self).evaluate is not Algorithm.evaluate

    def sampled_env(self, env: EnvFactory) -> EnvFactory:
        """The environments that its sampler is to run, given those of the config."""
        return env

    def write_results(self, folder: Path) -> None:
        """Leave in the run's folder whatever it makes besides networks. Runs at each save."""

    def networks(self) -> dict[str, nn.Module]:
        """What has been learned. `init_from=` carries these into a new run."""
        return {"policy": self.policy, "rewards": self.rewards.network}

    def state_dict(self) -> State:
        """Whatever else a resume needs: the generator, and every field that has a state."""
        parts = {name: part.state_dict() for name, part in self._stateful_fields().items()}
        return parts | {
            "rng": self.rng.bit_generator.state,
            "outliers": [outliers.state_dict() for outliers in self.policy.inputs.outliers],
            "steps_seen": self._wild_readings.steps,
        }

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        for name, part in self._stateful_fields().items():
            part.load_state_dict(state[name])
        # Checkpoints from before 0.3.0 have neither of these.
        for outliers, saved in zip(self.policy.inputs.outliers, state.get("outliers", ())):  # noqa: B905
            outliers.load_state_dict(saved)
        self._wild_readings.steps = state.get("steps_seen")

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
        if self.policy.spaces.observation.in_trials and not self.policy.state_size:
            raise InputError(
                "RL2 (env.trial_episodes) adapts through the policy's memory, and this policy has "
                "none. Use algo=rl2_ppo or algo=rl2_trpo, with policy=gru or policy=lstm."
            )

    @contextmanager
    def normalising(self, batch: Batch, discount: float) -> Iterator[None]:
        """Hold the running statistics still while learning from `batch`, and then add it to them.

        Statistics that have seen nothing yet get the batch beforehand.
        """
        self.rewards.screen(batch.reward[batch.valid])
        inputs_primed = bool(self.policy.inputs.vector_moments.count)
        rewards_primed = bool(self.rewards.network.count)
        self._add(batch, discount, inputs=not inputs_primed, rewards=not rewards_primed)
        yield
        self._add(batch, discount, inputs=inputs_primed, rewards=rewards_primed)
        self._wild_readings.add(batch)

    def observe(self, batch: Batch, discount: float) -> None:
        """Add `batch` to the running statistics."""
        with self.normalising(batch, discount):
            pass

    @cached_property
    def _wild_readings(self) -> OutlierLog:
        return OutlierLog(self.policy.inputs, self.rewards)

    def _add(self, batch: Batch, discount: float, *, inputs: bool, rewards: bool) -> None:
        if inputs and self.policy.inputs.normalize:  # or the copy would be wasted
            self.policy.inputs.update(torch.from_numpy(batch.observation[batch.valid]))
        if rewards:
            self.rewards.update(batch, discount)


def refuse_baseline(baseline: Baseline, algorithm: str) -> None:
    """For an algorithm that would ignore one."""
    if type(baseline) is not Baseline:
        raise InputError(f"{algorithm} uses no baseline. Use baseline=zero.")
