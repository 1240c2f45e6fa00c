"""What a run has learned of its environment. It keeps this, so that it asks only once."""

from dataclasses import dataclass, field
from typing import Literal

Resume = Literal["state", "replay", "fresh"]
MaskSource = Literal["none", "info", "method", "observation"]


@dataclass(kw_only=True)
class EnvProfile:
    # These shape the policy's inputs, and so are fixed for the run's life.
    adapts: bool = True  # to other masks than `info`'s, and to normalising wrappers
    masks: MaskSource | None = None  # where it gives them; None until it has been reset
    normalized: bool = False  # whether rlrun does the work of a `NormalizeObservation`

    has_gaps: bool = False  # whether a batch may lack steps: fillers, or those of absent agents
    task_period: int = 1  # the episodes in one round of its test tasks, if they take turns

    # These come from the trial.
    instances: int = 0  # that it had open at once; 0 if there has been none
    code: str | None = None  # the fingerprint of the user's code that it ran
    resume: Resume = "replay"  # how an episode goes on: from its saved state, replayed, or not
    saves: Literal["all", "state_dict", "nothing"] = "all"  # of the environment's values
    always: list[tuple[str, str]] = field(default_factory=list)  # saved even if they look the same
    unsaved: list[str] = field(default_factory=list)  # state that outlasts an episode all the same
    seed_suffices: bool = False  # whether one seed gives the same episode twice running
    reseed: bool = False  # whether the global generators are seeded for each reset and step
    isolated: bool = False  # whether each instance needs a process of its own

    def round_up_episodes(self, episodes: int) -> int:
        """That many or a few more, so that every task is played as often."""
        return -(-episodes // self.task_period) * self.task_period
