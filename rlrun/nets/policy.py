"""What every policy is, and the plain way to act with one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from rlrun.envs.spaces import Spaces
from rlrun.nets.distributions import Distribution, draw_noise, over_actions
from rlrun.nets.inputs import Preprocessor
from rlrun.types import Actor, Array, Metrics


class Policy(nn.Module):
    """(observation, state, reset) -> (distribution, state). It hides no state."""

    state_size = 0  # values of memory
    sequence_length = 1  # steps that gradients flow back through that memory
    has_likeliest_action = True  # if not, evaluation samples
    squash = False  # whether `over_actions` passes continuous values through tanh

    def __init__(self, *, spaces: Spaces, inputs: Preprocessor) -> None:
        super().__init__()
        self.spaces, self.inputs = spaces, inputs

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        """Rows [T, B, D], the state before them [B, S], and where episodes start [T, B]."""
        raise NotImplementedError

    def over_actions(self, output: Tensor, log_std: Tensor, observation: Tensor) -> Distribution:
        """The distribution that suits the action space, and heeds the observation's mask.

        `output` [T, B, n_features] holds the means, and then every choice's logits.
        `log_std` broadcasts to [T, B, n_continuous].
        """
        mask = self.inputs.mask(observation)
        return over_actions(self.spaces.action, output, log_std, mask, squash=self.squash)

    def actor(self) -> Actor:
        """Acts with the present weights. Ask again after they change."""
        return TorchActor(self)

    def figures(self) -> Metrics:
        """Whatever of its own the policy wants in each row of the log."""
        return {}

    def trainable(self) -> list[nn.Parameter]:
        """Without the empty ones, such as a `log_std` when no action is continuous."""
        return [p for p in self.parameters() if p.requires_grad and p.numel()]


@dataclass(frozen=True)
class TorchActor:
    policy: Policy

    @property
    def state_size(self) -> int:
        return self.policy.state_size

    def draw_noise(self, rng: np.random.Generator, steps: int) -> Array:
        return draw_noise(self.policy.spaces.action, rng, steps)

    @torch.inference_mode()
    def act(self, observation: Array, state: Array, noise: Array | None) -> tuple[Array, Array]:
        tensor = self.policy.inputs.tensor
        reset = tensor(np.zeros((1, len(observation)), bool))  # the caller clears the state
        distribution, after = self.policy(tensor(observation)[None], tensor(state), reset)
        action = distribution.sample(None if noise is None else tensor(noise)[None])
        return action[0].numpy(force=True), after.numpy(force=True)
