"""Adam (Kingma and Ba, 2015), calling torch's kernel directly.

`torch.optim` takes a second and about 100 MB to load, and for a small network its `step` costs
several times the kernel.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlrun.maths.flat import shaped_like
from rlrun.types import State

_NEGLIGIBLE = 1e-30


class Adam:
    def __init__(
        self,
        parameters: list[nn.Parameter],
        lr: float,
        betas: Sequence[float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas) or eps < 0:
            raise ValueError("Adam needs two betas from 0 to below 1, and an eps of 0 or more.")
        self.lr, self.betas, self.eps = lr, betas, eps
        self._weights = [parameter.detach() for parameter in parameters]
        self.steps = 0
        size = sum(parameter.numel() for parameter in parameters)
        self.moments = parameters[0].new_zeros(2, size)  # the mean, and the mean square
        self._means, self._squares = (shaped_like(parameters, row) for row in self.moments)
        self._steps = self.moments.new_zeros((), dtype=torch.float32)

    def step(self, gradients: Sequence[Tensor]) -> None:
        self.steps += 1
        torch._fused_adam_(
            self._weights,
            [*gradients],
            self._means,
            self._squares,
            [],
            [self._steps.fill_(self.steps)] * len(gradients),
            lr=self.lr,
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )
        # The moments of a dead unit decay into denormal numbers, stay there, and slow every step.
        if self.steps % 100 == 0 and self.eps > 1000 * _NEGLIGIBLE**0.5:
            self.moments.masked_fill_(self.moments.abs() < _NEGLIGIBLE, 0)

    def state_dict(self) -> State:
        return {"steps": self.steps, "moments": self.moments if self.steps else torch.zeros(())}

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
        self.moments.copy_(state["moments"])
