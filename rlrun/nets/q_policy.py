"""The policy of DQN: any policy's network, with its outputs read as the values of actions."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from gymnasium.spaces import Box
from pydantic import Field
from torch import Tensor, nn

from rlrun.envs.spaces import Spaces
from rlrun.envs.spaces.actions import ActionCodec
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.nets.policy import Policy
from rlrun.nets.values import Expectation, Histogram, Quantiles, Values
from rlrun.types import Settings

SAMPLING_EPSILON = 0.01  # the share of random actions in an evaluation that samples
_NOISY_LAYERS = 2  # the last ones


@dataclass(frozen=True, kw_only=True)
class QHead(Settings):
    dueling: Annotated[bool, Key.ARCHITECTURE]
    noisy: Annotated[bool, Key.ARCHITECTURE]
    values: Annotated[Literal["mean", "quantiles", "categorical"], Key.ARCHITECTURE]
    n_atoms: Annotated[int, Field(ge=2, le=1000), Key.ARCHITECTURE]
    value_range: Annotated[tuple[float, float], Key.ARCHITECTURE]

    def representation(self) -> Values:
        if self.values != "categorical":
            return Expectation() if self.values == "mean" else Quantiles(self.n_atoms)
        if self.value_range[0] >= self.value_range[1]:
            raise InputError("algo.value_range must be the least return, and then the greatest.")
        return Histogram(self.n_atoms, *self.value_range)

    def spaces_of_network(self, spaces: Spaces) -> Spaces:
        """To the network, each value is the mean of one continuous action."""
        actions = spaces.action
        if actions.n_continuous or len(actions.categories) != 1:
            raise InputError(
                f"DQN needs one discrete choice, and the actions are {actions.space}. Use "
                "algo=ppo, or algo=sac if they are continuous."
            )
        size = (actions.categories[0] + self.dueling) * self.representation().size
        return Spaces(spaces.observation, ActionCodec(Box(-np.inf, np.inf, (size,)), None))


@dataclass(frozen=True)
class ActionValues:
    """Stands where a distribution would. Without noise it picks the best allowed action."""

    values: Tensor  # [..., options, K]
    q: Tensor  # [..., options] their means
    allowed: Tensor | None  # [..., options]

    def best(self, scores: Tensor | None = None) -> Tensor:
        """[..., 1]"""
        scores = self.q if scores is None else scores
        scores = scores if self.allowed is None else scores.where(self.allowed, -math.inf)
        return scores.argmax(-1, keepdim=True)

    def of(self, action: Tensor) -> Tensor:
        """[..., 1] -> [..., K]"""
        index = action.long()[..., None].expand(*action.shape, self.values.shape[-1])
        return self.values.gather(-2, index).squeeze(-2)

    def sample(self, noise: Tensor | None) -> Tensor:
        if noise is None:
            return self.best().float()
        # The largest of n Gumbel draws is independent of which it is, and this makes it uniform.
        uniform = (-noise.shape[-1] * (-noise.amax(-1, keepdim=True)).exp()).exp()
        return self.best(noise.where(uniform < SAMPLING_EPSILON, self.q)).float()


class NoisyLinear(nn.Module):
    """Fortunato et al. (2018), with factorised noise. With zero noise it is `layer`."""

    noise: Tensor  # for the inputs, and then the outputs

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer, self._inputs, scale = layer, layer.in_features, 0.5 / layer.in_features**0.5
        self.weight_scale = nn.Parameter(torch.full_like(layer.weight, scale))
        self.bias_scale = nn.Parameter(torch.full((layer.out_features,), scale))
        noise = torch.zeros(layer.in_features + layer.out_features)
        self.register_buffer("noise", noise, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        before, after = self.noise[: self._inputs], self.noise[self._inputs :]
        weight = self.layer.weight + self.weight_scale * after[:, None] * before
        bias = self.bias_scale * after
        return nn.functional.linear(
            x, weight, bias if self.layer.bias is None else bias + self.layer.bias
        )


class QPolicy(Policy):
    def __init__(self, spaces: Spaces, network: Policy, head: QHead) -> None:
        super().__init__(spaces=spaces, inputs=network.inputs)
        if network.squash or not network.has_deterministic_action:
            raise InputError("DQN needs a network with plain outputs, as policy=mlp has.")
        self.network, self._dueling, self.representation = (
            network,
            head.dueling,
            head.representation(),
        )
        self.state_size, self.sequence_length = network.state_size, network.sequence_length
        dense = [name for name, x in network.named_modules() if type(x) is nn.Linear]
        dense = [name for name in dense if not name.startswith("memory.")]
        if head.noisy and not dense:
            raise InputError(
                "algo.noisy=true needs a policy with an nn.Linear layer. To explore without one, "
                "give algo.noisy=false algo.final_epsilon=0.05 algo.exploration_fraction=0.1."
            )
        self.noisy: list[NoisyLinear] = []
        for name in dense[-_NOISY_LAYERS:] if head.noisy else ():
            layer: Any = network.get_submodule(name)
            self.noisy.append(NoisyLinear(layer))
            network.set_submodule(name, self.noisy[-1])

    def forward(  # type: ignore[override]
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[ActionValues, Tensor]:
        outputs, state = self.network(observation, state, reset)
        values = outputs.sample(None).unflatten(-1, (-1, self.representation.size))
        if self._dueling:  # Wang et al. (2016)
            value, advantage = values[..., :1, :], values[..., 1:, :]
            values = value + advantage - advantage.mean(-2, keepdim=True)
        q = self.representation.mean(values)
        return ActionValues(values, q, self.inputs.mask(observation)), state

    def draw_layer_noise(self, rng: np.random.Generator | None) -> None:
        """With None, the noisy layers use their mean weights."""
        for layer in self.noisy:
            if rng is None:
                layer.noise.zero_()
            else:
                normal = rng.standard_normal(len(layer.noise), np.float32)
                layer.noise.copy_(torch.from_numpy(np.sign(normal) * np.sqrt(np.abs(normal))))
