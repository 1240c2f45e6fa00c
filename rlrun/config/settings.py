"""The top level of a config."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rlrun.errors import InputError
from rlrun.run.messages import counted
from rlrun.types import BatchSize

Episodes = Annotated[int, Field(ge=1, le=10_000_000)]


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings:
    every: PositiveInt | None
    every_seconds: PositiveFloat
    keep: PositiveInt | Literal["all"]


@dataclass(frozen=True, kw_only=True)
class EvalSettings:
    every: PositiveInt | None
    episodes: Episodes
    stochastic: bool


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    every: PositiveInt
    video_every: PositiveInt | None


@dataclass(frozen=True, kw_only=True)
class StopSettings:
    minutes: PositiveFloat | None
    return_recent: float | None


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    seed: NonNegativeInt
    batch_size: PositiveInt | None
    batch_episodes: Episodes | None
    n_epochs: PositiveInt | None
    total_steps: PositiveInt | None
    device: Literal["auto", "cpu", "cuda"]
    threads: Annotated[int, Field(ge=1, le=1024)]
    fused: bool = True  # for users' own top-level configs that lack the key
    checkpoint: CheckpointSettings
    eval: EvalSettings
    log: LogSettings
    stop: StopSettings
    plot: bool
    objective: str

    def __post_init__(self) -> None:
        if (self.n_epochs is None) == (self.total_steps is None):
            raise InputError("Give the budget as either n_epochs or total_steps.")
        if (self.batch_size is None) == (self.batch_episodes is None):
            raise InputError("Give the batch as either batch_size or batch_episodes.")
        if self.objective.startswith("eval/") and self.eval.every is None:
            raise InputError(f"objective={self.objective} needs evaluations: add eval.every=N.")

    @property
    def batch(self) -> BatchSize:
        return BatchSize(self.batch_size, self.batch_episodes)

    @property
    def budget(self) -> str:
        if self.n_epochs:
            return counted(self.n_epochs, "epoch")
        return counted(self.total_steps or 0, "step")

    def progress(self, epochs: int, steps: int) -> float:
        """The share of the budget that is spent. The run ends at 1 or more."""
        return epochs / self.n_epochs if self.n_epochs else steps / (self.total_steps or 1)
