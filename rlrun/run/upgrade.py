"""Bringing the config of a run that an earlier release saved up to date."""

import copy
from typing import Any, NamedTuple


class Added(NamedTuple):
    """A key that earlier releases did not save."""

    key: str  # dotted
    value: Any  # the one that behaves as those releases did, whatever the default is now
    parts: tuple[str, ...] = ()  # if only some `_target_`s take it, their names in `rlrun.parts`


# Each new key gets a line, for ever.
ADDED = [
    Added("fused", True),  # which changes only the rounding
    Added("algo.max_kl_step_schedule", "constant", ("TRPO", "GAIL")),
]


def upgrade(config: dict[str, Any]) -> None:
    for added in ADDED:
        *parents, name = added.key.split(".")
        targets = [f"rlrun.parts.{part}" for part in added.parts]
        if not targets or config[parents[0]].get("_target_") in targets:
            section = config
            for parent in parents:
                section = section.setdefault(parent, {})
            section.setdefault(name, copy.deepcopy(added.value))
