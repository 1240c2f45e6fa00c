"""What SAC and TD3 share: a squashed continuous policy, twin critics and their target networks."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.compile import Scalars
from rlrun.data.replay import ReplayBatch
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.maths.trees import map_tensors
from rlrun.nets.critics import TwinCritics
from rlrun.nets.distributions import Squashed
from rlrun.nets.encoders import Activation
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.policy import Policy
from rlrun.types import Fraction, Settings, State, Width


@dataclass(kw_only=True)
class ActorCritic(Settings):
    policy: Policy
    rng: np.random.Generator
    polyak: Fraction
    critic_hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE]
    critic_activation: Annotated[Activation, Key.ARCHITECTURE]
    critic_lr: PositiveFloat | None
    policy_optimizer: Optimizer

    def __post_init__(self) -> None:
        _check_actions(self.policy.spaces.action)
        inputs, action_size = self.policy.inputs.critic, self.policy.spaces.action.size
        critics = TwinCritics(inputs, action_size, self.critic_hidden_sizes, self.critic_activation)
        self.critics = critics.to(inputs.device)
        self.target_critics = deepcopy(self.critics).requires_grad_(False)
        self.policy_optimizer.attach(self.policy.trainable(), "algo")
        critic_lr = self.critic_lr or self.policy_optimizer.lr
        self.critic_optimizer = replace(self.policy_optimizer, lr=critic_lr)
        self.critic_optimizer.attach(self.critics.parameters(), "algo")

    def schedule(self, progress: float) -> float:
        """Set both learning rates, and return the policy's."""
        self.critic_optimizer.schedule(progress)
        return self.policy_optimizer.schedule(progress)

    def noise(self, *shape: int) -> Tensor:
        """Standard normal."""
        return self.policy.inputs.tensor(self.rng.standard_normal(shape, np.float32))

    def update_critics(self, minibatch: ReplayBatch, next_value: Tensor) -> Scalars:
        """One step of both critics towards r + discount * `next_value` [N]."""
        target = minibatch.reward + minibatch.discount * next_value
        q = self.critics(self.policy.inputs.critic(minibatch.observation), minibatch.action)
        loss = (q - target).square().mean()
        norm = self.critic_optimizer.step(loss)
        return {"critic_loss": loss, "critic_grad_norm": norm, "q_mean": q.mean()}

    def update_policy(self, loss: Tensor) -> Scalars:
        """One step down `loss`, after which the target critics move too."""
        norm = self.policy_optimizer.step(loss)
        self.soft_update(self.target_critics, self.critics)
        return {"policy_loss": loss, "grad_norm": norm}

    @torch.no_grad()
    def soft_update(self, target: nn.Module, online: nn.Module) -> None:
        """Move a target network a little way towards the one that is trained."""
        for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
            slow.lerp_(fast, 1 - self.polyak)

    def networks(self) -> dict[str, nn.Module]:
        return {"critics": self.critics, "target_critics": self.target_critics}

    def state_dict(self) -> State:
        policy, critic = self.policy_optimizer.state_dict(), self.critic_optimizer.state_dict()
        return {"optimiser": policy, "critic_optimiser": critic}

    def load_state_dict(self, state: State) -> None:
        self.policy_optimizer.load_state_dict(state["optimiser"])
        self.critic_optimizer.load_state_dict(state["critic_optimiser"])


def _check_actions(actions: ActionCodec) -> None:
    if actions.categories:
        raise InputError(
            f"SAC and TD3 need continuous actions, and these are {actions.space}. "
            "Use algo=ppo or algo=trpo."
        )
    if not actions.bounded:
        raise InputError(
            f"SAC and TD3 need bounded actions, and these are {actions.space}. Give the action "
            "space finite bounds, or use algo=ppo."
        )
    if actions.scale != 1:
        raise InputError("SAC and TD3 give outputs from -1 to 1, so they need env.action_scale=1.")


def distribution_of(policy: Policy, observation: Tensor) -> Squashed:
    """The distribution [N] of a squashed, feed-forward policy over observations [N, D]."""
    reset = observation.new_zeros((1, len(observation)), dtype=torch.bool)
    state = observation.new_zeros((len(observation), 0), dtype=torch.float32)
    return map_tensors(lambda tensor: tensor[0], policy(observation[None], state, reset)[0])
