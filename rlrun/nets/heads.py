"""From features to the parameters of a distribution that suits the action space."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from rlrun.envs.spaces.actions import ActionCodec
from rlrun.errors import InputError
from rlrun.marks import Initializes, Key
from rlrun.nets.encoders import Init, initialised
from rlrun.types import Settings, Width


@dataclass(frozen=True, kw_only=True)
class StdConfig(Settings):
    """How a Gaussian's standard deviation comes from a raw parameter p: e^p, or softplus(p)."""

    init_std: Annotated[
        PositiveFloat | Literal["auto"], Initializes("raw_std", "standard deviation")
    ]
    min_std: PositiveFloat
    max_std: PositiveFloat | None
    learn_std: Annotated[bool, Initializes("raw_std", "standard deviation")]
    std_source: Annotated[Literal["vector", "shared", "network"], Key.ARCHITECTURE]
    std_hidden_sizes: list[Width]
    std_parameterization: Annotated[Literal["exp", "softplus"], Key.ARCHITECTURE]
    squash: Annotated[bool, Key.ARCHITECTURE]

    def __post_init__(self) -> None:
        if self.min_std > (most := self.max_std or math.inf):
            raise InputError("policy.min_std must not be above policy.max_std.")
        if self.init_std != "auto" and not self.min_std <= self.init_std <= most:
            raise InputError(
                "policy.init_std must lie between policy.min_std and policy.max_std, and it is "
                f"{self.init_std:g}. Set it too."
            )
        if not self.learn_std and self.std_source != "vector":
            raise InputError("policy.learn_std=false needs policy.std_source=vector.")

    def initial(self, size: int) -> float:
        """For an action of `size` values. A few can each range widely, but the noise of many adds
        up to a cost or a fall. So `auto` shares a spread of 2.5 among them, within limits."""
        if self.init_std != "auto":
            return self.init_std
        std = max(2.5 / max(size, 2.5), 0.35)
        return min(max(std, self.min_std), self.max_std or math.inf)

    def raw(self, std: float) -> float:
        if self.std_parameterization == "exp":
            return math.log(std)
        return std + math.log(-math.expm1(-std))

    def log_std(self, raw: Tensor) -> Tensor:
        limits = self.raw(self.min_std), self.max_std and self.raw(self.max_std)
        if self.std_source == "vector":
            # Mirrored at a limit. Once past a plain clamp, it would never have a gradient again.
            raw = 2 * raw.clamp(*limits) - raw
        raw = raw.clamp(*limits)
        return raw if self.std_parameterization == "exp" else nn.functional.softplus(raw).log()


class Head(nn.Module):
    """A Gaussian over the continuous values of an action, and a categorical for each choice."""

    raw_std: Tensor

    def __init__(
        self,
        actions: ActionCodec,
        *,
        size: int,
        std_size: int,
        std_config: StdConfig,
        init: Init,
        output_gain: float,
    ) -> None:
        super().__init__()
        self.actions, self.std_config = actions, std_config
        self.output = initialised(nn.Linear(size, actions.n_features), init, output_gain)
        std = std_config.initial(actions.n_continuous)
        raw_std = torch.full((actions.n_continuous,), std_config.raw(std))
        self.std_layer: nn.Linear | None = None
        if actions.n_continuous and std_config.std_source != "vector":
            self.std_layer = initialised(nn.Linear(std_size, len(raw_std)), init, output_gain)
            self.std_layer.bias.data.copy_(raw_std)
        elif actions.n_continuous and std_config.learn_std:
            self.raw_std = nn.Parameter(raw_std)
        else:
            self.register_buffer("raw_std", raw_std)

    def widen_spread(self) -> bool:
        """If it is `auto` and has yet to be trained, give it the spread of a single value."""
        config, raw = self.std_config, self.std_layer.bias if self.std_layer else self.raw_std
        first, wide = (config.raw(config.initial(size)) for size in (len(raw), 1))
        if widens := first < wide and config.learn_std and bool((raw == first).all()):
            raw.data.fill_(wide)
        return widens

    def forward(self, features: Tensor, std_features: Tensor) -> tuple[Tensor, Tensor]:
        """The means and then the logits [..., n_features], and the log standard deviations."""
        raw = self.raw_std if self.std_layer is None else self.std_layer(std_features)
        log_std = self.std_config.log_std(raw) if self.actions.n_continuous else raw
        return self.output(features), log_std
