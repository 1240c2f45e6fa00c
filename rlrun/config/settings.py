"""The keys that the run reads itself: the top level of a config, and a few beside the parts'."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rlrun.config.keys import GROUPS, Config
from rlrun.config.schema import construct
from rlrun.errors import InputError, counted
from rlrun.marks import Key
from rlrun.types import BatchSize

Episodes = Annotated[int, Field(ge=1, le=10_000_000)]
Version = Literal["saved", "current"]  # of the user's code


@dataclass(frozen=True, kw_only=True)
class StartSettings:
    """These belong to one command, and are not saved."""

    run_dir: Path | None = None
    resume: Path | None = None
    trust: bool = False
    code: Version | None = None


@dataclass(frozen=True, kw_only=True)
class CheckpointSettings:
    every: Annotated[PositiveInt | None, Key.NO_EFFECT]
    every_seconds: Annotated[PositiveFloat, Key.NO_EFFECT]
    keep: Annotated[PositiveInt | Literal["all"], Key.NO_EFFECT]


@dataclass(frozen=True, kw_only=True)
class EvalSettings:
    every: Annotated[PositiveInt | None, Key.NO_EFFECT]
    episodes: Annotated[Episodes, Key.ADJUSTABLE]
    stochastic: Annotated[bool, Key.ADJUSTABLE]


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    every: Annotated[PositiveInt, Key.NO_EFFECT]
    info_sums: Annotated[bool, Key.NO_EFFECT]
    video_every: Annotated[PositiveInt | None, Key.NO_EFFECT]


@dataclass(frozen=True, kw_only=True)
class StopSettings:
    minutes: Annotated[PositiveFloat | None, Key.ADJUSTABLE]
    return_recent: Annotated[float | None, Key.ADJUSTABLE]


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    seed: NonNegativeInt
    batch_size: Annotated[PositiveInt | None, Key.ADJUSTABLE]
    batch_episodes: Annotated[Episodes | None, Key.ADJUSTABLE]
    n_epochs: Annotated[PositiveInt | None, Key.ADJUSTABLE]
    total_steps: Annotated[PositiveInt | None, Key.ADJUSTABLE]
    init_from: Path | None
    device: Annotated[Literal["auto", "cpu", "cuda"], Key.ROUNDING]
    threads: Annotated[int, Field(ge=1, le=1024), Key.ROUNDING]
    fused: Annotated[Literal["auto", True, False], Key.ROUNDING]
    checkpoint: CheckpointSettings
    eval: EvalSettings
    log: LogSettings
    stop: StopSettings
    plot: Annotated[bool, Key.NO_EFFECT]
    objective: Annotated[str, Key.NO_EFFECT]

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


@dataclass(frozen=True, kw_only=True)
class EnvInputs:
    normalize_obs: Annotated[bool, Key.ARCHITECTURE, Key.LEARNER_SIDE]


@dataclass(frozen=True, kw_only=True)
class PolicyInputs:
    previous_action: Annotated[bool, Key.ARCHITECTURE] = False


@dataclass(frozen=True, kw_only=True)
class ExpertSettings:
    expert: Annotated[str | None, Key.FIXED, Key.PATH]
    expert_episodes: Annotated[Episodes, Key.FIXED]
    expert_checkpoints: Annotated[PositiveInt, Key.FIXED]
    expert_stochastic: Annotated[bool, Key.FIXED]


def read_settings(config: Config) -> RunSettings:
    """Their numbers go back into `config` as they were understood."""
    own = {key: value for key, value in config.items() if key not in GROUPS}
    settings = construct(RunSettings, "", own, {})
    config |= own
    return settings
