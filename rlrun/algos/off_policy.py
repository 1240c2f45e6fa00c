"""Every off-policy epoch: collect a little, store it, update from the replay buffer, repeat.

It knows nothing of what is learned, or of the kind of action.
"""

import logging
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor

from rlrun.algos.algorithm import Algorithm, mean_metrics
from rlrun.data.hindsight import Goals, HindsightReplay
from rlrun.data.priorities import PrioritizedReplay
from rlrun.data.replay import ReplayBatch, ReplayBuffer, burn_in
from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.maths.trees import map_tensors
from rlrun.nets.policy import Policy, RandomActor, distribution_of
from rlrun.nets.recurrent import shorten_memories
from rlrun.types import Actor, Array, Batch, BatchSize, Fraction, Metrics, Sampler, Settings, State

log = logging.getLogger(__name__)

_LAG = 0.01  # the newest share of all steps, which the running statistics may not yet have seen


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(Settings):
    replay: Annotated[Literal["uniform", "prioritized", "her"], Key.FIXED]
    buffer_size: Annotated[PositiveInt, Key.FIXED]
    priority_exponent: Fraction
    priority_floor: PositiveFloat
    importance_exponent: Fraction | None
    her_ratio: NonNegativeFloat

    def make(self, env: EnvFactory, spaces: Spaces, state_size: int) -> ReplayBuffer:
        if self.replay == "her":
            return HindsightReplay(spaces, self.buffer_size, Goals(env, spaces), self.her_ratio)
        if self.replay == "uniform":
            return ReplayBuffer(spaces, self.buffer_size, env.frame_stack, state_size)
        return PrioritizedReplay(
            spaces,
            self.buffer_size,
            env.frame_stack,
            exponent=self.priority_exponent,
            floor=self.priority_floor,
            beta=self.importance_exponent,
        )


def next_distribution(policy: Policy, minibatch: ReplayBatch) -> Any:
    """Where the stretches end."""
    return distribution_of(policy, minibatch.next_observation, minibatch.state, minibatch.ends)


@dataclass(kw_only=True)
class OffPolicy(Algorithm):
    """A subclass supplies `update` and `schedule`."""

    refuses_baseline = True

    env: EnvFactory
    discount: Fraction
    n_step: Annotated[int, Field(ge=1, le=1000)]
    warmup_steps: NonNegativeInt
    cycle_steps: PositiveInt
    updates_per_step: PositiveFloat
    minibatch_size: Annotated[int, Field(ge=1, le=1_000_000)]
    replay_config: ReplayConfig
    replay: ReplayBuffer = field(init=False)

    def __post_init__(self) -> None:
        self.replay = self.replay_config.make(self.env, self.policy.spaces, self.policy.state_size)
        shorten_memories(self.policy, burn_in(self.policy.sequence_length))
        self.steps = self.updates = 0
        self._owed = 0.0  # the fraction of an update that is due
        self._errors = torch.zeros(self.minibatch_size, device=self.policy.inputs.device)

    @torch.no_grad()
    def report_errors(self, errors: Tensor) -> None:
        """An update calls this with its errors [..., N], the largest of which set priorities."""
        if self.replay.learns_from_errors:
            self._errors.copy_(errors.abs().reshape(-1, len(self._errors)).amax(0))

    def squared_error(self, minibatch: ReplayBatch, q: Tensor, next_value: Tensor) -> Tensor:
        """The loss of values [..., N] whose target is r + discount * `next_value` [N]."""
        errors = q - (minibatch.reward + minibatch.discount * next_value)
        self.report_errors(errors)
        return minibatch.mean(errors.square())

    def update(self, minibatch: ReplayBatch) -> Metrics:
        raise NotImplementedError

    def schedule(self, progress: float) -> float:
        """Set what changes over the run, before an epoch. Returns the learning rate to log."""
        raise NotImplementedError

    def exploration_actor(self) -> Actor:
        """What collects after the warm-up."""
        return self.policy.actor()

    def planned_updates(self, epochs: float, size: int) -> float:
        """Each has several networks, and so is worth several steps."""
        return 4 * self.updates_per_step * max(0, epochs * size - self.warmup_steps)

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        lr, start, rows = self.schedule(progress), self.steps, []
        self.replay.set_progress(progress)
        if start == 0 < self.warmup_steps:
            log.info("The first %s steps are random, with no updates.", f"{self.warmup_steps:,}")
        unseen: list[Batch] = []  # by the running statistics
        seen = start
        while size := self._next_size(self.steps - start):
            batch = sampler.collect(self._next_actor(), size)
            self.replay.add(batch)
            self.rewards.screen(batch.reward[batch.valid])
            due = self.updates_due(batch)
            unseen.append(batch)
            statistics: AbstractContextManager[None] = nullcontext()
            if self.steps - seen > _LAG * seen or not self._next_size(self.steps - start):
                statistics = self._adding_afterwards(Batch.join(unseen, 0), self.discount)
                unseen, seen = [], self.steps
            with statistics:
                for _ in range(due):
                    self.updates += 1
                    rows.append(self.update(self.draw_minibatch()))
                    if self.replay.learns_from_errors:
                        self.replay.learn_from(self._errors.numpy(force=True))
            if due and not math.isfinite(sum(rows[-1].values())):
                break  # it has diverged, which the run reports, and must not act again
        return mean_metrics(rows) | {"lr": lr, "updates": len(rows)}

    def _next_size(self, collected: int) -> BatchSize | None:
        """How much to collect next, when this epoch has `collected` steps so far."""
        if self.batch_size.steps is None:
            return None if collected else self.batch_size
        warmup = self.warmup_steps - self.steps
        steps = min(warmup if warmup > 0 else self.cycle_steps, self.batch_size.steps - collected)
        return BatchSize(steps) if steps > 0 else None

    def _next_actor(self) -> Actor:
        if self.steps < self.warmup_steps:
            return RandomActor(self.policy.spaces)
        return self.exploration_actor()

    def _learned_rows(self, batch: Batch) -> Array:
        return self.replay.as_drawn(super()._learned_rows(batch))

    def updates_due(self, batch: Batch) -> int:
        """Now that `batch` has been stored."""
        self.steps += (new_steps := int(np.count_nonzero(batch.valid)))
        past_warmup = min(new_steps, max(0, self.steps - self.warmup_steps))
        self._owed += self.updates_per_step * past_warmup
        count = int(self._owed + 1e-9)  # ten times 0.1 falls just short of 1
        self._owed -= count
        return count

    def draw_minibatch(self) -> ReplayBatch:
        size, length = self.minibatch_size, self.policy.sequence_length
        draw: Callable[..., ReplayBatch] = partial(self.replay.sample, size)
        if self.policy.state_size:
            draw = partial(self.replay.sequences, max(1, size // length), length)
        scale = self.rewards.replayed
        drawn = draw(self.rng, n_step=self.n_step, discount=self.discount, scale=scale)
        device = self.policy.inputs.device
        return drawn if device.type == "cpu" else map_tensors(lambda x: x.to(device), drawn)

    def check(self) -> None:
        if self.policy.state_size and self.replay_config.replay != "uniform":
            raise InputError(
                "A recurrent policy replays sequences, which are drawn uniformly. Use "
                "algo.replay=uniform, or policy=mlp."
            )
        if self.cycle_steps > (self.batch_size.steps or 1):
            raise InputError(
                f"algo.cycle_steps={self.cycle_steps} needs a batch_size at least as large. With "
                "batch_episodes, an epoch is one cycle, so use algo.cycle_steps=1."
            )
        super().check()

    def state_dict(self) -> State:
        return super().state_dict() | {"counts": (self.steps, self.updates, self._owed)}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.steps, self.updates, self._owed = state["counts"]
        if "outliers" not in state["rewards"]:  # format 1; a few new rewards must not set the scale
            self.rewards.screen(self.replay.rewards)
