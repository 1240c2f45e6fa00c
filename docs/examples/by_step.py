from typing import Annotated

import torch

import rlrun


class ByStepBaseline(rlrun.Baseline):
    """A moving average of the return to come, for each step of an episode."""

    sees_clock = True

    def __init__(self, *, horizon: int, rate: Annotated[float, rlrun.Key.ADJUSTABLE]):
        super().__init__()
        self.horizon, self.rate = horizon, rate
        self.network.register_buffer("values", torch.zeros(horizon))

    def predict(self, points):
        return self.network.values[points.step.clamp(max=self.horizon - 1)]

    def fit(self, points, target, value, progress):
        step, values = points.step.clamp(max=self.horizon - 1), self.network.values
        means = values.scatter_reduce(0, step, target, "mean", include_self=False)
        values.lerp_(means, self.rate)
        return {"first_value": values[0].item()}
