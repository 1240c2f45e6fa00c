"""A controller, and hardware that is learned beside it: Chen, He and Ciocarlie (2020)."""

import math
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.marks import Initializes, Key
from rlrun.nets.distributions import Distribution
from rlrun.nets.encoders import Activation, Encoder, initialised
from rlrun.nets.normalizers import Preprocessor
from rlrun.nets.policy import Policy
from rlrun.types import Metrics, Width

_WIDEST_START = 5.0  # of a hardware parameter's logit, either way
_FROZEN_STD = 1e-5  # a Gaussian needs one


Share = Annotated[float, Field(gt=0, lt=1)]  # of a range


class CodesignPolicy(Policy):
    """The last `n_hardware` values of an action are hardware: their means ignore the observation.

    Every mean stays within its bounds, which are -1 and 1 here.
    """

    def __init__(
        self,
        *,
        spaces: Spaces,
        inputs: Preprocessor,
        hidden_sizes: Annotated[list[Width], Key.ARCHITECTURE],
        activation: Annotated[Activation, Key.ARCHITECTURE],
        init_std: Annotated[PositiveFloat, Initializes("raw_std", "standard deviation")],
        min_std: PositiveFloat,
        n_hardware: PositiveInt,
        hardware_init: Annotated[Share | None, Initializes("hardware", "hardware")],
        hardware_std: Annotated[PositiveFloat, Initializes("hardware_log_std", "hardware's std")],
        learn_hardware: bool,
    ) -> None:
        super().__init__(spaces=spaces, inputs=inputs)
        action = spaces.action
        if action.categories or not action.bounded or len(action.parts) > 1 or action.scale != 1:
            raise InputError(
                f"policy=codesign needs env.action_scale=1, and actions in one Box with finite "
                f"bounds. These are {action.space}."
            )
        if (controls := action.size - n_hardware) < 1:
            raise InputError(
                f"policy.n_hardware={n_hardware} leaves the controller nothing, of an action's "
                f"{action.size} values. Lower it."
            )
        if min_std >= init_std:
            raise InputError("policy.init_std must be above policy.min_std.")
        self.encoder = Encoder(
            inputs, cnn=None, hidden_sizes=hidden_sizes, activation=activation, init="orthogonal"
        )
        self.output = initialised(nn.Linear(self.encoder.size, controls), "orthogonal", 0.01)
        self.raw_std = nn.Parameter(torch.full((controls,), math.log(init_std - min_std)))
        logits = torch.empty(n_hardware).uniform_(-_WIDEST_START, _WIDEST_START)
        if hardware_init is not None:
            logits = torch.full_like(logits, hardware_init).logit()
        self.hardware = nn.Parameter(logits, learn_hardware)
        log_std = torch.full_like(logits, math.log(hardware_std))
        self.hardware_log_std = nn.Parameter(log_std, learn_hardware)
        self._frozen, self._min_std = not learn_hardware, min_std

    def forward(
        self, observation: Tensor, state: Tensor, reset: Tensor
    ) -> tuple[Distribution, Tensor]:
        control = self.output(self.encoder(self.inputs(observation))).tanh()
        mean = torch.cat([control, self._design().expand(*control.shape[:-1], -1)], -1)
        hardware: Tensor = self.hardware_log_std
        if self._frozen:
            hardware = torch.full_like(hardware, math.log(_FROZEN_STD))
        log_std = torch.cat([(self._min_std + self.raw_std.exp()).log(), hardware])
        return self.over_actions(mean, log_std, observation), state

    def _design(self) -> Tensor:
        return 2 * self.hardware.sigmoid() - 1

    @torch.no_grad()
    def extra_metrics(self) -> Metrics:
        """The hardware, in the environment's units."""
        row = torch.cat([torch.zeros_like(self.raw_std), self._design()])
        values = self.spaces.action.decode_flat(row.numpy(force=True))[len(self.raw_std) :].tolist()
        return {"hardware/sum": sum(values)} | {f"hardware/{i}": v for i, v in enumerate(values)}
