"""What each key of a config means, gathered from the marks on parameters (see `rlrun.marks`)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from typing import Any

from rlrun import parts
from rlrun.config.keys import GROUPS, Config
from rlrun.config.schema import annotations_of, locate, marks_in
from rlrun.config.settings import (
    EnvInputs,
    ExpertSettings,
    PolicyInputs,
    RunSettings,
    StartSettings,
)
from rlrun.marks import Key

Table = dict[str, set[Any]]  # the marks of each key that has any

AFFECTS_NO_RESULT = {Key.NO_EFFECT, Key.OPERATIONAL, Key.ROUNDING}


@dataclass(frozen=True)
class Marks:
    """Those that a run has recorded, so that none of its code is imported to learn them."""

    recorded: Mapping[str, str] = field(default_factory=dict)
    built_in: bool = True  # whether other keys mean what they do in rlrun's own parts

    def of(self, key: str) -> set[str]:
        parameter, group = ".".join(key.split(".")[:2]), key.partition(".")[0]
        if parameter in self.recorded or not self.built_in:
            return set(str(self.recorded.get(parameter, "")).split())
        table = _built_in(group) if group in GROUPS and group != key else _top_level()
        return table.get(parameter, set())

    def may_change(self, key: str) -> bool:
        """On a resume."""
        if key.endswith("._target_") or (marks := self.of(key)) & {Key.FIXED, Key.ARCHITECTURE}:
            return False
        adjustable = marks & {Key.ADJUSTABLE, *AFFECTS_NO_RESULT}
        return bool(adjustable) or key.startswith(("algo.", "sampler."))


def marks_to_record(config: Config) -> dict[str, str]:
    table = _top_level().copy()
    for group in GROUPS:
        table |= part_marks(config, group)
    names = {key: sorted(mark for mark in table[key] if isinstance(mark, Key)) for key in table}
    return {key: " ".join(marks) for key, marks in names.items() if marks}


def part_marks(config: Config, group: str) -> Table:
    """A user's part with no mark on a parameter takes that of its built-in namesake."""
    name = str(config[group].get("_target_"))
    if is_built_in(name):
        return _beside(group) | _table(locate(name, group), group)
    return _built_in(group) | _table(locate(name, group), group)


def is_built_in(target: object) -> bool:
    module, _, name = str(target).rpartition(".")
    return module == parts.__name__ and name in parts.MODULES


@cache
def _top_level() -> Table:
    table = _table(StartSettings) | _table(RunSettings)
    for heading, kind in annotations_of(RunSettings).items():
        if isinstance(kind, type) and is_dataclass(kind):
            table |= _table(kind, heading)
    return table


@cache
def _built_in(group: str) -> Table:
    return _beside(group) | _merged([getattr(parts, name) for name in parts.BY_GROUP[group]], group)


def _beside(group: str) -> Table:
    """The keys of a group that the run reads, and its part does not."""
    from rlrun.nets.normalizers import RewardScaler  # not before torch is needed

    beside: dict[str, list[Any]] = {
        "env": [EnvInputs, RewardScaler],
        "policy": [PolicyInputs],
        "algo": [ExpertSettings],
    }
    return _merged(beside.get(group, []), group)


def _merged(targets: list[Any], heading: str) -> Table:
    table: Table = {}
    for target in targets:
        table |= {key: table.get(key, set()) | new for key, new in _table(target, heading).items()}
    return table


def _table(target: Callable[..., Any], heading: str = "") -> Table:
    prefix = f"{heading}." * bool(heading)
    table = {prefix + name: marks_in(kind) for name, kind in annotations_of(target).items()}
    return {key: marks for key, marks in table.items() if marks}
