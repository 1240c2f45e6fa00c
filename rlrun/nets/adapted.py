"""A policy with other weights in place of its own, and acting with other weights for each task.

Weights are one flat vector: the policy's trainable parameters, end to end.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.actions import ActionCodec
from rlrun.maths.flat import shaped_like
from rlrun.nets.distributions import Distribution, draw_noise
from rlrun.nets.fused.actor import NumpyActor, standardise
from rlrun.nets.fused.dense import uses_tanh, values
from rlrun.nets.network_policy import NetworkPolicy
from rlrun.nets.policy import Policy
from rlrun.types import Actor, Array, PerEnvActor


class Adapted(Policy):
    """Gradients flow to `weights`, and so to whatever those were worked out from."""

    def __init__(self, policy: Policy, weights: Tensor) -> None:
        super().__init__(spaces=policy.spaces, inputs=policy.inputs)
        self.policy, self._weights = policy, _by_name(policy, weights)
        self.state_size, self.sequence_length = policy.state_size, policy.sequence_length

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        return torch.func.functional_call(self.policy, self._weights, (observation, state, reset))


def adapted_actor(policy: Policy, weights: Tensor) -> PerEnvActor:
    """Acts in environment i with `weights[i]`."""
    if isinstance(policy, NetworkPolicy) and StackedActor.covers(policy):
        return StackedActor.of(policy, weights)
    # Each row is copied, since where it lies in memory can change a result's bits.
    return SeparateActors([Adapted(policy, row.clone()).actor() for row in weights])


def _by_name(policy: Policy, weights: Tensor) -> dict[str, Tensor]:
    """[..., P] -> views [..., *shape]."""
    names = {parameter: name for name, parameter in policy.named_parameters()}
    parameters = policy.trainable()
    views = shaped_like(parameters, weights)
    return {names[parameter]: view for parameter, view in zip(parameters, views, strict=True)}


@dataclass(frozen=True)
class SeparateActors:
    """The plain way: an actor for each environment."""

    actors: Sequence[Actor]

    @property
    def state_size(self) -> int:
        return self.actors[0].state_size

    def for_envs(self, envs: slice) -> Actor:
        return SeparateActors(self.actors[envs])

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return self.actors[0].draw_noise(rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        rows = [
            actor.act(observation[[i]], state[[i]], None if noise is None else noise[[i]])
            for i, actor in enumerate(self.actors)
        ]
        actions, states = zip(*rows, strict=True)
        return np.concatenate(actions), np.concatenate(states)


@dataclass(frozen=True)
class StackedActor:
    """The fast way, for MLPs: one batched product for each layer."""

    actions: ActionCodec
    standardiser: Sequence[Array]  # the shift and scale, or nothing
    layers: Sequence[tuple[Array, Array]]  # [B, inputs, outputs] and [B, 1, outputs]
    tanh: bool
    std: Array  # [B, A]
    state_size: int = 0

    @staticmethod
    def covers(policy: NetworkPolicy) -> bool:
        plain = not (policy.memory or policy.head.std_layer or policy.head.spread.squash)
        return plain and isinstance(policy.actor(), NumpyActor)

    @staticmethod
    def of(policy: NetworkPolicy, weights: Tensor) -> "StackedActor":
        named, head = _by_name(policy, weights), policy.head
        linear = [name for name, part in policy.named_modules() if isinstance(part, nn.Linear)]
        layers = [(named[f"{name}.weight"].mT, named[f"{name}.bias"][:, None]) for name in linear]
        raw_std = named.get("head.raw_std", head.raw_std.expand(len(weights), -1))
        inputs = policy.inputs
        standardiser = inputs.vector_moments.standardiser() if inputs.normalize else ()
        return StackedActor(
            actions=head.actions,
            standardiser=[values(x) for x in standardiser],
            layers=[(values(weight).copy(), values(bias).copy()) for weight, bias in layers],
            tanh=uses_tanh(policy.encoder.mlp),
            std=values(head.spread.log_std(raw_std).exp()),
        )

    def for_envs(self, envs: slice) -> Actor:
        layers = [(weight[envs], bias[envs]) for weight, bias in self.layers]
        return replace(self, layers=layers, std=self.std[envs])

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self.actions, rng, steps)

    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        x = observation[:, None]
        if self.standardiser:
            x = standardise(x, *self.standardiser)
        *hidden, output = self.layers
        for weight, bias in hidden:
            x = x @ weight + bias
            x = np.tanh(x) if self.tanh else np.maximum(x, 0)
        x = (x @ output[0] + output[1])[:, 0]
        if noise is not None:
            x += noise if self.actions.categories else noise * self.std
        if self.actions.categories:
            x = x.argmax(axis=1, keepdims=True).astype(np.float32)
        return x, state
