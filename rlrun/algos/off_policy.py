"""Every off-policy epoch: collect a little, store it, update from the replay buffer, repeat."""

import logging
from collections import defaultdict
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Annotated

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlrun.algos.algorithm import Algorithm, refuse_baseline
from rlrun.data.replay import ReplayBatch, ReplayBuffer
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.baselines import Baseline
from rlrun.nets.critics import TwinCritics
from rlrun.nets.distributions import Squashed
from rlrun.nets.encoders import Activation
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.policy import Policy, RandomActor
from rlrun.types import Actor, BatchSize, Fraction, Metrics, Sampler, State, Width

log = logging.getLogger(__name__)

Update = Callable[[ReplayBatch], Metrics]


@dataclass(kw_only=True)
class OffPolicy(Algorithm):
    """An actor and twin critics. A subclass supplies `update`."""

    needs_squashed_policy = True

    baseline: Baseline
    discount: Fraction
    n_step: Annotated[int, Field(ge=1, le=1000)]
    polyak: Fraction
    buffer_size: Annotated[PositiveInt, Key.FIXED]
    warmup_steps: NonNegativeInt
    cycle_steps: PositiveInt
    updates_per_step: PositiveFloat
    minibatch_size: Annotated[int, Field(ge=1, le=1_000_000)]
    critic_hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE]
    critic_activation: Annotated[Activation, Key.ARCHITECTURE]
    critic_lr: PositiveFloat | None
    optimiser: Optimizer
    critic_optimiser: Optimizer = field(init=False)
    replay: ReplayBuffer = field(init=False)

    def __post_init__(self) -> None:
        policy = self.policy
        self.replay = ReplayBuffer(policy.spaces, self.buffer_size)
        self.critics = TwinCritics(
            policy.inputs,
            policy.spaces.action.size,
            self.critic_hidden_sizes,
            self.critic_activation,
        ).to(policy.inputs.device)
        self.target_critics = deepcopy(self.critics).requires_grad_(False)
        self.optimiser.attach(policy.trainable(), "algo")
        self.critic_optimiser = replace(self.optimiser, lr=self.critic_lr or self.optimiser.lr)
        self.critic_optimiser.attach(self.critics.parameters(), "algo")
        self.steps = self.updates = 0
        self._owed = 0.0  # the fraction of an update that is due
        self._explorer: Actor | None = None

    def update(self, minibatch: ReplayBatch) -> Metrics:
        raise NotImplementedError

    def fused_update(self) -> Update | None:
        """The same as `update` but quicker, if there is such a one for these networks."""
        return None

    @cached_property
    def _fused(self) -> Update | None:
        fused = self.fused_update()
        return fused and np.errstate(all="ignore")(fused)  # the run reports a divergence itself

    def explorer(self) -> Actor:
        return self.policy.actor()

    def _present_explorer(self) -> Actor:
        """One that only views the weights keeps up with them, and need not be made at each step."""
        if not self._explorer or not self._fused:
            self._explorer = self.explorer()
        elif self.policy.inputs.normalize:
            self.policy.inputs.vector_moments.standardiser_arrays()  # which it views too
        return self._explorer

    def schedule(self, progress: float) -> float:
        self.critic_optimiser.schedule(progress)
        return self.optimiser.schedule(progress)

    def epoch(self, sampler: Sampler, progress: float) -> Metrics:
        lr, start = self.schedule(progress), self.steps
        update = self._fused or self.update
        if start == 0 < self.warmup_steps:
            log.info("The first %s steps are random, with no updates.", f"{self.warmup_steps:,}")
        figures: dict[str, list[float]] = defaultdict(list)
        while size := self._next_size(self.steps - start):
            warming = self.steps < self.warmup_steps
            actor = RandomActor(self.policy.spaces) if warming else self._present_explorer()
            batch = sampler.collect(actor, size)
            self.replay.add(batch)
            with self.normalising(batch, self.discount):
                for _ in range(self._updates_due(int(batch.valid.sum()))):
                    self.updates += 1
                    for name, figure in update(self._draw()).items():
                        figures[name].append(figure)
        means = {name: fmean(values) for name, values in figures.items()}
        return means | {"lr": lr, "updates": len(figures["critic_loss"])}

    def _next_size(self, collected: int) -> BatchSize | None:
        """How much to collect next, when this epoch has `collected` steps so far."""
        if self.batch_size.steps is None:
            return None if collected else self.batch_size
        warmup = self.warmup_steps - self.steps
        steps = min(warmup if warmup > 0 else self.cycle_steps, self.batch_size.steps - collected)
        return BatchSize(steps) if steps > 0 else None

    def _updates_due(self, new_steps: int) -> int:
        self.steps += new_steps
        past_warmup = min(new_steps, max(0, self.steps - self.warmup_steps))
        self._owed += self.updates_per_step * past_warmup
        count = int(self._owed + 1e-9)  # ten times 0.1 falls just short of 1
        self._owed -= count
        return count

    def _draw(self) -> ReplayBatch:
        drawn = self.replay.sample(
            self.minibatch_size,
            self.rng,
            n_step=self.n_step,
            discount=self.discount,
            scale=self.rewards.replayed,
        )
        device = self.policy.inputs.device
        return drawn if device.type == "cpu" else ReplayBatch(*(x.to(device) for x in drawn))

    def noise(self, like: Tensor) -> Tensor:
        return self.policy.inputs.tensor(self.rng.standard_normal(like.shape, np.float32))

    def fit_critics(self, minibatch: ReplayBatch, next_value: Tensor) -> Metrics:
        """One step of both critics towards r + discount * `next_value`."""
        target = minibatch.reward + minibatch.discount * next_value
        q = self.critics(self.policy.inputs(minibatch.observation), minibatch.action)
        loss = (q - target).square().mean()
        norm = self.critic_optimiser.step(loss)
        return {"critic_loss": loss.item(), "critic_grad_norm": norm, "q_mean": q.mean().item()}

    @torch.no_grad()
    def trail(self, target: nn.Module, online: nn.Module) -> None:
        """Move a target network a little way towards the one that is trained."""
        torch._foreach_lerp_([*target.parameters()], [*online.parameters()], 1 - self.polyak)

    def check(self) -> None:
        name, actions = type(self).__name__, self.policy.spaces.action
        if actions.categories:
            raise InputError(
                f"{name} needs continuous actions, and these are {actions.space}. "
                "Use algo=ppo or algo=trpo."
            )
        if not actions.bounded:
            raise InputError(
                f"{name} needs bounded actions, and these are {actions.space}. Give the action "
                "space finite bounds, or use algo=ppo."
            )
        if actions.scale != 1:
            raise InputError(f"{name}'s outputs run from -1 to 1, so it needs env.action_scale=1.")
        if self.policy.state_size:
            raise InputError(
                f"{name} cannot train a policy with memory. Use policy=mlp or policy=cnn with "
                "env.frame_stack=4, or use algo=ppo."
            )
        if self.cycle_steps > (self.batch_size.steps or 1):
            raise InputError(
                f"algo.cycle_steps={self.cycle_steps} needs a batch_size at least as large. With "
                "batch_episodes, an epoch is one cycle, so use algo.cycle_steps=1."
            )
        super().check()
        refuse_baseline(self.baseline, name)
        blank = self.policy.inputs.tensor(self.policy.spaces.observation.empty(1))
        distribution_of(self.policy, blank)  # which refuses a policy that does not squash

    def networks(self) -> dict[str, nn.Module]:
        critics = {"critics": self.critics, "target_critics": self.target_critics}
        return super().networks() | critics

    def state_dict(self) -> State:
        return super().state_dict() | {"counts": (self.steps, self.updates, self._owed)}

    def load_state_dict(self, state: State) -> None:
        super().load_state_dict(state)
        self.steps, self.updates, self._owed = state["counts"]
        if "outliers" not in state:  # or a few new rewards would set the scale for all the old
            self.rewards.screen(self.replay.state_dict()["reward"].ravel())


def distribution_of(policy: Policy, observation: Tensor) -> Squashed:
    """The distribution [N] of a policy without memory, over observations [N, D]."""
    count = len(observation)
    reset = observation.new_zeros((1, count), dtype=torch.bool)
    state = observation.new_zeros((count, 0), dtype=torch.float32)
    distribution, _ = policy(observation[None], state, reset)
    if not isinstance(distribution, Squashed):
        raise InputError(
            "SAC and TD3 need policy.squash=true, to keep actions within bounds. In a policy of "
            "your own, set self.squash = True."
        )
    return distribution.like([tensor[0] for tensor in distribution.tensors()])
