"""Every off-policy epoch: collect a little, store it, update from the replay buffer, repeat.

It knows nothing of what is learned, or of the kind of action.
"""

import logging
import math
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rlrun.algos.algorithm import Algorithm, mean_metrics
from rlrun.data.replay import ReplayBatch, ReplayBuffer
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.policy import RandomActor
from rlrun.types import Actor, Batch, BatchSize, Fraction, Metrics, Sampler, State

log = logging.getLogger(__name__)

_LAG = 0.01  # the newest share of all steps, which the running statistics may not yet have seen


@dataclass(kw_only=True)
class OffPolicy(Algorithm):
    """A subclass supplies `update` and `schedule`."""

    refuses_baseline = True

    discount: Fraction
    n_step: Annotated[int, Field(ge=1, le=1000)]
    buffer_size: Annotated[PositiveInt, Key.FIXED]
    warmup_steps: NonNegativeInt
    cycle_steps: PositiveInt
    updates_per_step: PositiveFloat
    minibatch_size: Annotated[int, Field(ge=1, le=1_000_000)]
    replay: ReplayBuffer = field(init=False)

    def __post_init__(self) -> None:
        self.replay = ReplayBuffer(self.policy.spaces, self.buffer_size)
        self.steps = self.updates = 0
        self._owed = 0.0  # the fraction of an update that is due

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
        if start == 0 < self.warmup_steps:
            log.info("The first %s steps are random, with no updates.", f"{self.warmup_steps:,}")
        unseen: list[Batch] = []  # by the running statistics
        seen = start
        while size := self._next_size(self.steps - start):
            batch = sampler.collect(self._next_actor(), size)
            self.replay.add(batch)
            self.rewards.screen(reward := batch.reward[batch.valid])
            due = self._updates_due(len(reward))
            unseen.append(batch)
            statistics: AbstractContextManager[None] = nullcontext()
            if self.steps - seen > _LAG * seen or not self._next_size(self.steps - start):
                statistics = self._adding_afterwards(Batch.join(unseen, 0), self.discount)
                unseen, seen = [], self.steps
            with statistics:
                for _ in range(due):
                    self.updates += 1
                    rows.append(self.update(self.draw_minibatch()))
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

    def _updates_due(self, new_steps: int) -> int:
        self.steps += new_steps
        past_warmup = min(new_steps, max(0, self.steps - self.warmup_steps))
        self._owed += self.updates_per_step * past_warmup
        count = int(self._owed + 1e-9)  # ten times 0.1 falls just short of 1
        self._owed -= count
        return count

    def draw_minibatch(self) -> ReplayBatch:
        drawn = self.replay.sample(
            self.minibatch_size,
            self.rng,
            n_step=self.n_step,
            discount=self.discount,
            scale=self.rewards.replayed,
        )
        device = self.policy.inputs.device
        return drawn if device.type == "cpu" else ReplayBatch(*(x.to(device) for x in drawn))

    def check(self) -> None:
        if self.policy.state_size:
            raise InputError(
                f"{type(self).__name__} cannot train a recurrent policy. Use policy=mlp or "
                "policy=cnn with env.frame_stack=4, or use algo=ppo."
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
            self.rewards.screen(self.replay.state_dict()["reward"].ravel())
