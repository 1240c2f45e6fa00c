"""What every baseline is: an estimate of the return to come, which advantages subtract."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rlrun.nets.inputs import Preprocessor, per_chunk
from rlrun.types import Array, Batch, Metrics, State


class Points(NamedTuple):
    """N moments of experience."""

    observation: Tensor  # [N, D]
    state: Tensor  # [N, S] the policy's memory of what came before
    step: Tensor  # [N] steps since the episode began

    @staticmethod
    def before(batch: Batch, inputs: Preprocessor, where: Array | None = None) -> "Points":
        """Where some of the batch's steps began; by default, all that are valid."""
        where = batch.valid if where is None else where
        arrays = batch.observation, batch.state, batch.step
        return Points(*(inputs.tensor(array[where]) for array in arrays))

    @staticmethod
    def after(batch: Batch, inputs: Preprocessor, where: Array) -> "Points":
        """And where they led."""
        arrays = batch.next_observation, batch.next_state, batch.step + 1
        return Points(*(inputs.tensor(array[where]) for array in arrays))

    def select(self, index: Tensor | slice) -> "Points":
        return Points(self.observation[index], self.state[index], self.step[index])

    def chunks(self) -> list["Points"]:
        size = per_chunk(self.observation.shape[1])
        return [self.select(slice(i, i + size)) for i in range(0, len(self.step), size)]


class Baseline:
    """Predicts zero. Other baselines override what they need."""

    sees_clock = False  # whether it can tell how near the time limit is
    trained_with_policy = False  # by the algorithm's own loss, so that `fit` is not called
    fits_whole_returns = False  # and not the lambda-returns that the advantages come from

    def __init__(self) -> None:
        self.network = nn.Module()  # all that it has learned

    def predict(self, points: Points) -> Tensor:
        """Values [N]."""
        return torch.zeros(len(points.step), device=points.step.device)

    def fit(self, points: Points, target: Tensor, value: Tensor, progress: float) -> Metrics:
        """Move the predictions, which were `value` [N], towards `target` [N]."""
        return {}

    def state_dict(self) -> State:
        """Whatever else a resume needs beside the network, such as an optimiser's state."""
        return {}

    def load_state_dict(self, state: State) -> None:
        pass


def squared_error(
    prediction: Tensor, target: Tensor, old: Tensor, clip_range: float | None
) -> Tensor:
    """Half the squared error. Moving further than `clip_range` from `old` gains nothing."""
    error = (prediction - target).square()
    if clip_range is not None:
        clipped = old + (prediction - old).clamp(-clip_range, clip_range)
        error = error.maximum((clipped - target).square())
    return error / 2


def ridge_regression(features: Tensor, target: Tensor, ridge: float) -> Tensor:
    """The w that minimises |F w - y|^2 + ridge |w|^2, once large features are scaled down to 1."""
    features, target = features.double(), target.double()
    gram = features.T @ features
    scale = (gram.diagonal() / len(features)).clamp(min=1).rsqrt()
    gram = gram * scale * scale[:, None] + torch.full_like(scale, ridge).diag()
    return scale * torch.linalg.solve(gram, scale * (features.T @ target))
