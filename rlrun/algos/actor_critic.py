"""What SAC, TD3 and their relatives share: a squashed policy, critics and their targets."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from rlrun.compile import Scalars
from rlrun.data.replay import ReplayBatch, burn_in
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.critics import Critics
from rlrun.nets.encoders import Activation
from rlrun.nets.optimizer import Optimizer
from rlrun.nets.policy import Policy
from rlrun.nets.recurrent import shorten_memories
from rlrun.types import Fraction, Settings, State, Width


@dataclass(kw_only=True)
class ActorCritic(Settings):
    has_targets: ClassVar[bool] = True

    policy: Policy
    rng: np.random.Generator
    polyak: Fraction
    n_critics: Annotated[int, Field(ge=1, le=100), Key.ARCHITECTURE]
    critic_hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE]
    critic_activation: Annotated[Activation, Key.ARCHITECTURE]
    critic_layer_norm: Annotated[bool, Key.ARCHITECTURE]
    critic_lr: PositiveFloat | None
    policy_optimizer: Optimizer

    def __post_init__(self) -> None:
        _check_actions(self.policy.spaces.action)
        self.critics = self.make_critics().to(self.policy.inputs.device)
        shorten_memories(self.critics, burn_in(self.policy.sequence_length))
        if self.has_targets:
            self.target_critics = deepcopy(self.critics).requires_grad_(False)
        self.policy_optimizer.attach(self.policy.trainable(), "algo")
        critic_lr = self.critic_lr or self.policy_optimizer.lr
        self.critic_optimizer = replace(self.policy_optimizer, lr=critic_lr)
        trained = (weight for weight in self.critics.parameters() if weight.requires_grad)
        self.critic_optimizer.attach(trained, "algo")

    def make_critics(self, *, outputs: int = 1, batch_norm: bool = False) -> nn.Module:
        """They have a recurrent layer if the policy has."""
        return Critics(
            self.policy.inputs.critic,
            self.policy.spaces.action.size,
            self.critic_hidden_sizes,
            self.critic_activation,
            count=self.n_critics,
            outputs=outputs,
            layer_norm=self.critic_layer_norm,
            batch_norm=batch_norm,
            memory_size=self.policy.state_size,
        )

    def schedule(self, progress: float) -> float:
        """Set both learning rates, and return the policy's."""
        self.critic_optimizer.schedule(progress)
        return self.policy_optimizer.schedule(progress)

    def noise(self, *shape: int) -> Tensor:
        """Standard normal."""
        return self.policy.inputs.tensor(self.rng.standard_normal(shape, np.float32))

    def value(self, critics: nn.Module, observation: Tensor, action: Tensor) -> Tensor:
        """[critics, N], or [critics, N, quantiles]."""
        return critics(self.policy.inputs.critic(observation), action)

    def next_value(self, minibatch: ReplayBatch, action: Tensor) -> Tensor:
        """Of the target critics, where the stretches end."""
        inputs = self.policy.inputs.critic(minibatch.next_observation)
        return self.target_critics(inputs, action, minibatch.ends)

    def update_critics(self, loss: Tensor, q: Tensor) -> Scalars:
        """One step down `loss`. `q` is what they had predicted."""
        norm = self.critic_optimizer.step(loss)
        return {"critic_loss": loss, "critic_grad_norm": norm, "q_mean": q.mean()}

    def update_policy(self, loss: Tensor) -> Scalars:
        """One step down `loss`, after which any target critics move too."""
        norm = self.policy_optimizer.step(loss)
        if self.polyak < 1:
            self.soft_update(self.target_critics, self.critics)
        return {"policy_loss": loss, "grad_norm": norm}

    @torch.no_grad()
    def soft_update(self, target: nn.Module, online: nn.Module) -> None:
        """Move a target network a little way towards the one that is trained."""
        for slow, fast in zip(target.parameters(), online.parameters(), strict=True):
            slow.lerp_(fast, 1 - self.polyak)

    def networks(self) -> dict[str, nn.Module]:
        targets = {"target_critics": self.target_critics} if self.has_targets else {}
        return {"critics": self.critics} | targets

    def state_dict(self) -> State:
        policy, critic = self.policy_optimizer.state_dict(), self.critic_optimizer.state_dict()
        return {"optimiser": policy, "critic_optimiser": critic}

    def load_state_dict(self, state: State) -> None:
        self.policy_optimizer.load_state_dict(state["optimiser"])
        self.critic_optimizer.load_state_dict(state["critic_optimiser"])


def _check_actions(actions: ActionCodec) -> None:
    if actions.categories:
        raise InputError(
            f"This algorithm needs continuous actions, and these are {actions.space}. "
            "Use algo=ppo or algo=dqn."
        )
    if not actions.bounded:
        raise InputError(
            f"This algorithm needs bounded actions, and these are {actions.space}. Give the action "
            "space finite bounds, or use algo=ppo."
        )
    if actions.scale != 1:
        raise InputError(
            "This algorithm's outputs are from -1 to 1, so it needs env.action_scale=1."
        )
