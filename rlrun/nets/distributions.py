"""Distributions over action rows. Each method sums over the parts of an action.

Sampling takes its noise as an argument: standard normal for each continuous value, and then
Gumbel for each discrete option. Without noise it gives the mode.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.types import Array

_LOG_SQRT_2PI = math.log(2 * math.pi) / 2
_NEARLY_ONE = 1 - 1e-6
_FORBIDDEN = -1e8  # a logit; minus infinity would make entropy and KL not a number
_ABSENT = -1e9  # lower still, so that padding loses even when every option is forbidden


def draw_noise(actions: ActionCodec, rng: np.random.Generator, steps: int) -> Array:
    normal = rng.standard_normal((steps, actions.n_continuous))
    if not actions.categories:
        return normal.astype(np.float32)
    gumbel = rng.gumbel(size=(steps, sum(actions.categories)))
    return np.concatenate([normal, gumbel], axis=1, dtype=np.float32)


def held_rows(rng: np.random.Generator, steps: int, repeat: float) -> Array:
    """Indices [steps] into noise, that hold each row for `repeat` steps on average."""
    changes = rng.random(steps) < 1 / repeat
    return np.maximum.accumulate(changes * np.arange(steps))


class Distribution(Protocol):
    """A dataclass, each of whose tensors has the batch's leading dimensions."""

    def sample(self, noise: Tensor | None) -> Tensor: ...

    def log_prob(self, action: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...

    def kl(self, other: Any) -> Tensor:
        """KL(self || other)."""


@dataclass(frozen=True)
class Gaussian:
    mean: Tensor  # [..., A]
    log_std: Tensor  # [..., A]

    def sample(self, noise: Tensor | None) -> Tensor:
        return self.mean if noise is None else self.mean + self.log_std.exp() * noise

    def log_prob(self, action: Tensor) -> Tensor:
        z = (action - self.mean) * (-self.log_std).exp()
        return -(z.square() / 2 + self.log_std + _LOG_SQRT_2PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + (0.5 + _LOG_SQRT_2PI)).sum(-1)

    def kl(self, other: "Gaussian") -> Tensor:
        log_ratio = self.log_std - other.log_std
        z = (self.mean - other.mean) * (-other.log_std).exp()
        return (((2 * log_ratio).expm1() + z.square()) / 2 - log_ratio).sum(-1)


@dataclass(frozen=True)
class Squashed:
    """tanh of a Gaussian. Its entropy has no closed form, so `entropy` is the Gaussian's."""

    base: Gaussian

    def sample(self, noise: Tensor | None) -> Tensor:
        return self.base.sample(noise).tanh()

    def sample_with_log_prob(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Exact even where tanh rounds to 1, which `log_prob` cannot undo."""
        raw = self.base.sample(noise)
        density = -(noise.square() / 2 + self.base.log_std + _LOG_SQRT_2PI)
        return raw.tanh(), (density - _log_tanh_derivative(raw)).sum(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        raw = action.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh()
        return self.base.log_prob(raw) - _log_tanh_derivative(raw).sum(-1)

    def entropy(self) -> Tensor:
        return self.base.entropy()

    def kl(self, other: "Squashed") -> Tensor:
        return self.base.kl(other.base)


def _log_tanh_derivative(x: Tensor) -> Tensor:
    return 2 * (math.log(2) - x - torch.nn.functional.softplus(-2 * x))


@dataclass(frozen=True)
class Categorical:
    """K independent choices, each padded to the most options that any has."""

    log_probs: Tensor  # [..., K, M]
    counts: Sequence[int]  # the options of each choice

    @staticmethod
    def from_logits(logits: Tensor, counts: Sequence[int], mask: Tensor | None) -> "Categorical":
        """From logits [..., sum(counts)], of which `mask` allows some."""
        if mask is not None:
            logits = logits.where(mask, _FORBIDDEN)
        return Categorical(_padded(logits, counts).log_softmax(-1), counts)

    def sample(self, noise: Tensor | None) -> Tensor:
        scores = self.log_probs if noise is None else self.log_probs + _padded(noise, self.counts)
        return scores.argmax(-1).float()

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(-1, action.long().unsqueeze(-1)).sum((-2, -1))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((-2, -1))

    def kl(self, other: "Categorical") -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum((-2, -1))


def _padded(flat: Tensor, counts: Sequence[int]) -> Tensor:
    most = max(counts)
    if min(counts) == most:
        return flat.unflatten(-1, (len(counts), most))
    parts = flat.split(list(counts), -1)
    pad = torch.nn.functional.pad
    return torch.stack([pad(part, (0, most - part.shape[-1]), value=_ABSENT) for part in parts], -2)


@dataclass(frozen=True)
class Mixed:
    """Continuous values and choices in one action, independent of each other."""

    values: Gaussian | Squashed
    choices: Categorical

    def sample(self, noise: Tensor | None) -> Tensor:
        options = sum(self.choices.counts)
        normal, gumbel = (None, None) if noise is None else noise.tensor_split([-options], -1)
        return torch.cat([self.values.sample(normal), self.choices.sample(gumbel)], -1)

    def log_prob(self, action: Tensor) -> Tensor:
        values, choices = action.tensor_split([-len(self.choices.counts)], -1)
        return self.values.log_prob(values) + self.choices.log_prob(choices)

    def entropy(self) -> Tensor:
        return self.values.entropy() + self.choices.entropy()

    def kl(self, other: Any) -> Tensor:
        return self.values.kl(other.values) + self.choices.kl(other.choices)


def over_actions(
    actions: ActionCodec, output: Tensor, log_std: Tensor, mask: Tensor | None, *, squash: bool
) -> Distribution:
    """From a network's output [..., n_features]: the means, and then every choice's logits."""
    n = actions.n_continuous

    def values(mean: Tensor) -> Gaussian | Squashed:
        gaussian = Gaussian(mean, log_std.expand_as(mean))
        return Squashed(gaussian) if squash else gaussian

    if not actions.categories:
        return values(output)
    choices = Categorical.from_logits(output[..., n:], actions.categories, mask)
    return Mixed(values(output[..., :n]), choices) if n else choices
