"""TD7: Fujimoto et al. (2023), For SALE: state-action representation learning.

TD3 with four additions. Its networks read embeddings z = f(s) and h(z, a), which learn to predict
f(s'). It replays by priority, under a Huber loss. It keeps targets within the range that they have
had so far. And it may keep for evaluation only the policies that played well.

There are three generations of embeddings: the trained ones, the ones that the policy and critics
hold, and the ones that their targets hold. Each passes to the next when the targets are copied.
"""

import math
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rlrun.algos.actor_critic import ActorCritic
from rlrun.algos.td3 import TD3
from rlrun.compile import Scalars
from rlrun.data.replay import ReplayBatch
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.sale import EmbeddingCritics, EmbeddingPolicy, unit_size
from rlrun.types import Batch, Metrics, State

LONG_TRIALS_FROM, LONG_TRIAL = 750_000, 20  # updates, and then episodes


@dataclass(kw_only=True)
class EmbeddingAgent(ActorCritic):
    polyak: float = field(init=False, default=1.0)
    critic_hidden_sizes: Any = field(init=False, default=None)
    critic_activation: Any = field(init=False, default=None)
    critic_layer_norm: Any = field(init=False, default=None)

    def make_critics(self, *, outputs: int = 1, batch_norm: bool = False) -> nn.Module:
        if not isinstance(policy := self.policy, EmbeddingPolicy):
            raise InputError("TD7's policy reads its embeddings, so it needs policy=td7.")
        size, actions = policy.inputs.critic.vector_size, policy.spaces.action.size
        return EmbeddingCritics(size, actions, policy.width, self.n_critics)


@dataclass
class Trial:
    """A policy plays up to a number of episodes, for as long as none is below the record."""

    record: float = -math.inf
    returns: list[float] = field(default_factory=list)
    episodes: int = 1
    held_updates: int = 0

    def state_dict(self) -> State:
        return dict(vars(self))

    def load_state_dict(self, state: State) -> None:
        vars(self).update(state)


@dataclass(kw_only=True)
class TD7(TD3):
    agent: EmbeddingAgent = field(metadata={"saved_as": None})
    target_interval: PositiveInt
    policy_checkpoints: Annotated[bool, Key.FIXED]
    embedding_optimizer: Optimizer = field(init=False)
    trial: Trial = field(init=False, default_factory=Trial)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy_checkpoints:  # then `policy` is the one that is kept, and a copy learns
            shared = {id(part): part for part in (self.policy.inputs, self.policy.spaces)}
            self.agent = replace(self.agent, policy=deepcopy(self.policy, shared))
        held = nn.ModuleList(network.get_submodule("embedding") for network in self._holders())
        self.embeddings = deepcopy(held).requires_grad_(True)
        self.embedding_optimizer = replace(self.agent.policy_optimizer)
        self.embedding_optimizer.attach(self.embeddings.parameters(), "algo")
        # The least and the greatest target: as in force, and so far.
        self.bounds = self.policy.inputs.tensor(np.zeros((2, 2), np.float32))
        self._bounds = nn.Module()
        self._bounds.register_buffer("bounds", self.bounds)

    def _holders(self) -> tuple[Any, Any]:
        return self.agent.policy, self.agent.critics

    def update(self, minibatch: ReplayBatch) -> Metrics:
        metrics = super().update(minibatch)
        if self.updates % self.target_interval == 0:
            targets = self.target_policy, self.agent.target_critics
            for target, holder, trained in zip(
                targets, self._holders(), self.embeddings, strict=True
            ):
                target.load_state_dict(holder.state_dict())
                holder.embedding.load_state_dict(trained.state_dict())
            self.bounds[0] = self.bounds[1]
        return metrics

    def gradient_step(self, minibatch: ReplayBatch, noise: Tensor, with_policy: bool) -> Scalars:
        agent, inputs, (policy, critics) = self.agent, self.policy.inputs, self._holders()
        rows = minibatch.observation, minibatch.next_observation
        before, after = (inputs(each).vector for each in rows)
        critic_before, critic_after = (inputs.critic(each).vector for each in rows)
        metrics = self._update_embeddings(before, minibatch.action, after)

        with torch.no_grad():
            target_policy: Any = self.target_policy
            embedded = target_policy.embed(after)
            action = self.smoothed(target_policy.output(after, embedded).tanh(), noise)
            next_value = agent.target_critics(critic_after, action, embedded).amin(0)
            (low, high), so_far = self.bounds
            target = minibatch.reward + minibatch.discount * next_value.clamp(low, high)
            so_far.copy_(
                torch.stack([so_far[0].minimum(target.amin()), so_far[1].maximum(target.amax())])
            )
        embedded = policy.embed(before)
        q = critics(critic_before, minibatch.action, embedded)
        self.report_errors(errors := (q - target).abs())
        loss = torch.where(errors < 1, errors.square() / 2, errors).sum(0)
        metrics |= agent.update_critics(minibatch.mean(loss), q)

        if with_policy:
            q = critics(critic_before, policy.output(before, embedded).tanh(), embedded)
            metrics |= agent.update_policy(-minibatch.mean(q))
        return metrics

    def _update_embeddings(self, before: Tensor, action: Tensor, after: Tensor) -> Scalars:
        of_state, of_pair = self.embeddings
        with torch.no_grad():
            target = unit_size(of_state(after))
        loss = (
            (of_pair(torch.cat([unit_size(of_state(before)), action], -1)) - target).square().mean()
        )
        self.embedding_optimizer.step(loss)
        return {"embedding_loss": loss}

    def updates_due(self, batch: Batch) -> int:
        """With `policy_checkpoints`, they wait for the end of a trial."""
        due, trial = super().updates_due(batch), self.trial
        if not (self.policy_checkpoints and self.steps > self.warmup_steps):
            return due
        trial.held_updates += due
        trial.returns += batch.score[batch.done & batch.valid].tolist()
        failed = min(trial.returns, default=math.inf) < trial.record
        if not failed and len(trial.returns) < trial.episodes:
            return 0
        if not failed:
            trial.record = min(trial.returns)
            self.policy.load_state_dict(self.agent.policy.state_dict())
        due, trial.held_updates, trial.returns = trial.held_updates, 0, []
        if self.updates < LONG_TRIALS_FROM <= self.updates + due:
            trial.episodes, trial.record = LONG_TRIAL, trial.record - abs(trial.record) / 10
        return due

    def schedule(self, progress: float) -> float:
        self.embedding_optimizer.schedule(progress)
        return super().schedule(progress)

    def networks(self) -> dict[str, nn.Module]:
        learner = {"learning_policy": self.agent.policy} if self.policy_checkpoints else {}
        own = {"embeddings": self.embeddings, "value_bounds": self._bounds}
        return learner | super().networks() | own
