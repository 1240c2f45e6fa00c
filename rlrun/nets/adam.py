"""Adam (Kingma and Ba, 2015), calling torch's kernel directly.

`torch.optim` takes a second and about 100 MB to load, and for a small network its `step` costs
several times the kernel.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlrun.types import State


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
        self.parameters, self.lr, self.betas, self.eps = parameters, lr, betas, eps
        sizes = [parameter.numel() for parameter in parameters]
        self.steps = 0
        self.moments = parameters[0].new_zeros(2, sum(sizes))  # the mean, and the mean square
        self._means, self._squares = (
            [part.view_as(p) for part, p in zip(row.split(sizes), parameters, strict=True)]
            for row in self.moments
        )

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        self.steps += 1
        steps = self.moments.new_full((), self.steps, dtype=torch.float32)
        torch._fused_adam_(
            [*self.parameters],
            [*gradients],
            self._means,
            self._squares,
            [],
            [steps] * len(gradients),
            lr=self.lr,
            beta1=self.betas[0],
            beta2=self.betas[1],
            weight_decay=0.0,
            eps=self.eps,
            amsgrad=False,
            maximize=False,
        )

    def state_dict(self) -> State:
        return {"steps": self.steps, "moments": self.moments if self.steps else torch.zeros(())}

    def load_state_dict(self, state: State) -> None:
        self.steps = state["steps"]
        self.moments.copy_(state["moments"])
