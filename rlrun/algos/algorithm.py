"""What the epoch loop knows of an algorithm."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError
from rlrun.maths.outliers import OutlierDetector
from rlrun.nets.normalizers import OutlierLog, RewardScaler
from rlrun.nets.policy import Policy
from rlrun.nets.renorm import BatchRenorm
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Array, Batch, BatchSize, Metrics, Sampler, State, Stateful


@dataclass(kw_only=True)
class Algorithm:
    """The fields here come from the run. A subclass's further fields come from its YAML file.

    Each field with a `state_dict` is saved under its name, or under the `saved_as` of its metadata.
    A `saved_as` of None puts the field's own keys at the top level of the state.
    """

    reuses_batches: ClassVar[bool] = False  # whether it can learn under `sampler=importance`
    batch_is_per_env: ClassVar[bool] = False  # whether each environment collects `batch_size`
    refuses_baseline: ClassVar[bool] = False  # whether it has no use for one, so needs `zero`
    trains_teams: ClassVar[bool] = False  # whether one of it can learn for each role in a game
    needs_squashed_policy: ClassVar[bool] = False  # whether actions must come through tanh
    trains_batch_norm: ClassVar[bool] = False  # whether it keeps a policy's batch statistics

    policy: Policy
    rewards: RewardScaler
    batch_size: BatchSize
    rng: np.random.Generator

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        """Collect and learn. `progress` is the share of the run's budget already spent."""
        raise NotImplementedError

    def evaluate(self, evaluator: Evaluator) -> Metrics:
        """Measure what has been learned, and change nothing. A meta-learner adapts first.

        There are no metrics while there is nothing to measure.
        """
        return evaluator(self.policy)

    @property
    def evaluates_itself(self) -> bool:
        """If so, `rlrun eval` builds it and loads its `networks`. If not, the policy is enough."""
        return type(self).evaluate is not Algorithm.evaluate

    @property
    def is_built_in(self) -> bool:
        return type(self).__module__.startswith("rlrun.")

    def sampled_env(self, env: EnvFactory) -> EnvFactory:
        """The environments that its sampler is to run, given those of the config."""
        return env

    def planned_updates(self, epochs: float, size: int) -> float:
        """How many small gradient steps its updates are worth, in `epochs` of `size` steps.

        `fused=auto` goes by this, so an update that is never compiled counts for nothing.
        """
        parts = (part for _, part in self._stateful_fields() if hasattr(part, "steps_on"))
        return epochs * sum(part.steps_on(size) for part in parts)

    def write_results(self, folder: Path) -> None:
        """Leave in the run's folder whatever it makes besides networks. Runs at each save."""

    def networks(self) -> dict[str, nn.Module]:
        """What has been learned. `init_from=` carries these into a new run."""
        inputs = self.policy.inputs
        critic = {"critic_inputs": inputs.critic} if inputs.privileged else {}
        return {"policy": self.policy, "rewards": self.rewards.network} | critic

    def state_dict(self) -> State:
        """Whatever else a resume needs: the generator, and every field that has a state."""
        state: State = {}
        for key, part in self._stateful_fields():
            state |= {key: part.state_dict()} if key else part.state_dict()
        return state | {
            "rng": self.rng.bit_generator.state,
            "outliers": [outliers.state_dict() for outliers in self._outlier_detectors()],
            "steps_seen": self._outlier_log.steps,
        }

    def load_state_dict(self, state: State) -> None:
        self.rng.bit_generator.state = state["rng"]
        for key, part in self._stateful_fields():
            part.load_state_dict(state[key] if key else state)
        for outliers, saved in zip(self._outlier_detectors(), state["outliers"], strict=False):
            outliers.load_state_dict(saved)
        self._outlier_log.steps = state["steps_seen"]

    def _outlier_detectors(self) -> list[OutlierDetector]:
        inputs = self.policy.inputs
        return [detector for each in (inputs, *inputs.privileged) for detector in each.outliers]

    def _stateful_fields(self) -> Iterator[tuple[str | None, Stateful]]:
        for field in fields(self):
            value = getattr(self, field.name)
            if hasattr(value, "state_dict") and not isinstance(value, nn.Module):
                yield field.metadata.get("saved_as", field.name), value

    def check(self) -> None:
        """Raise `InputError` if the parts do not suit this algorithm. Runs before it starts."""
        if not self.policy.trainable():
            raise InputError(
                "This policy has no weights to train. Use policy=mlp, or algo=nop to only collect."
            )
        if self.policy.spaces.observation.in_trials and not self.policy.state_size:
            raise InputError(
                "RL2 (env.trial_episodes) adapts through a recurrent state, and this policy has "
                "none. Use algo=rl2_ppo or algo=rl2_trpo, with policy=gru or policy=lstm."
            )
        normed = any(isinstance(layer, BatchRenorm) for layer in self.policy.modules())
        if normed and not self.trains_batch_norm:
            raise InputError(
                "policy.batch_norm=true needs algo=crossq. Try policy.layer_norm=true."
            )
        if self.needs_squashed_policy and not self.policy.squash:
            raise InputError(
                f"{type(self).__name__} needs policy.squash=true, to keep actions within bounds. "
                "In a policy of your own, set self.squash = True."
            )

    @contextmanager
    def normalising(self, batch: Batch, discount: float) -> Iterator[None]:
        """Hold the running statistics still while learning from `batch`, and then add it to them.

        Statistics that have seen nothing yet get the batch beforehand.
        """
        self.rewards.screen(batch.reward[batch.valid])
        with self._adding_afterwards(batch, discount):
            yield

    @contextmanager
    def _adding_afterwards(self, batch: Batch, discount: float) -> Iterator[None]:
        inputs_primed = bool(self.policy.inputs.vector_moments.count)
        rewards_primed = bool(self.rewards.network.count)
        self._add(batch, discount, inputs=not inputs_primed, rewards=not rewards_primed)
        yield
        self._add(batch, discount, inputs=inputs_primed, rewards=rewards_primed)
        self._outlier_log.add(batch)

    @cached_property
    def _outlier_log(self) -> OutlierLog:
        return OutlierLog(self.policy.inputs, self.rewards)

    def _add(self, batch: Batch, discount: float, *, inputs: bool, rewards: bool) -> None:
        if inputs and self.policy.inputs.normalize:  # or the copy would be wasted
            self.policy.inputs.update(torch.from_numpy(self._learned_rows(batch)))
        if rewards:
            self.rewards.update(batch, discount)

    def _learned_rows(self, batch: Batch) -> Array:
        """The observations [N, D] that the networks will meet in learning from `batch`."""
        return batch.observation[batch.valid]


def mean_metrics(rows: Iterable[Metrics]) -> Metrics:
    """The mean of each metric, over the rows that have it."""
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}
