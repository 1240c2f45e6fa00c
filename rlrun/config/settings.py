"""The keys that the run reads itself: the top level of a config, and a few beside the parts'."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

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
    every_steps: Annotated[PositiveInt | None, Key.NO_EFFECT]
    best_by: Annotated[str, Key.ADJUSTABLE]
    episodes: Annotated[Episodes, Key.ADJUSTABLE]
    stochastic: Annotated[bool, Key.ADJUSTABLE]

    def __post_init__(self) -> None:
        if self.best_by != "return_mean" and not self.is_on:
            raise InputError("eval.best_by needs evaluations: add eval.every=N.")

    @property
    def is_on(self) -> bool:
        return bool(self.every or self.every_steps)


@dataclass(frozen=True, kw_only=True)
class LogSettings:
    every: Annotated[PositiveInt, Key.NO_EFFECT]
    info_sums: Annotated[bool, Key.NO_EFFECT]
    video_every: Annotated[PositiveInt | None, Key.NO_EFFECT]
    trackers: Annotated[list[Literal["wandb", "mlflow"]], Key.NO_EFFECT]
    project: Annotated[str, Key.NO_EFFECT]


@dataclass(frozen=True, kw_only=True)
class StopSettings:
    minutes: Annotated[PositiveFloat | None, Key.ADJUSTABLE]
    return_recent: Annotated[float | None, Key.ADJUSTABLE]
    metric: Annotated[str | None, Key.ADJUSTABLE]
    above: Annotated[float | None, Key.ADJUSTABLE]
    below: Annotated[float | None, Key.ADJUSTABLE]

    def __post_init__(self) -> None:
        if self.metric is None and (self.above, self.below) != (None, None):
            raise InputError("stop.above and stop.below need stop.metric, such as success_rate.")
        if self.metric is not None and (self.above, self.below) == (None, None):
            raise InputError(f"stop.metric={self.metric} needs stop.above=X or stop.below=X.")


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
    callbacks: Annotated[list[Any], Key.ADJUSTABLE]
    plot: Annotated[bool, Key.NO_EFFECT]
    objective: Annotated[str, Key.NO_EFFECT]

    def __post_init__(self) -> None:
        if (self.n_epochs is None) == (self.total_steps is None):
            raise InputError("Give the budget as either n_epochs or total_steps.")
        if (self.batch_size is None) == (self.batch_episodes is None):
            raise InputError("Give the batch as either batch_size or batch_episodes.")
        for key, metric in (("objective", self.objective), ("stop.metric", self.stop.metric or "")):
            if metric.startswith("eval/") and not self.eval.is_on:
                raise InputError(f"{key}={metric} needs evaluations: add eval.every=N.")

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
    # Only training imports and builds the callbacks.
    settings = construct(RunSettings, "", own, {"callbacks": own.pop("callbacks", [])})
    config |= own
    return settings
