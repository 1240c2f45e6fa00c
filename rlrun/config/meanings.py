"""What each key of a config means, gathered from the marks on parameters (see `rlrun.marks`)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from typing import Any

from rlrun import parts
from rlrun.config.keys import GROUPS, Config
from rlrun.config.schema import annotations_of, check, locate, marks_in
from rlrun.config.settings import (
    EnvInputs,
    ExpertSettings,
    PolicyInputs,
    RunSettings,
    StartSettings,
)
from rlrun.marks import Key
from rlrun.secrets import references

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
    """A user's part with no mark on a parameter takes the `Key` marks of its built-in namesake."""
    table = _table(parameters_of(config, group))
    if is_built_in(config[group].get("_target_")):
        return table
    return {key: marks.intersection(Key) for key, marks in _built_in(group).items()} | table


def parameters_of(config: Config, group: str) -> dict[str, Any]:
    """The annotation of each key that the group takes. It imports the group's part."""
    part = locate(config[group].get("_target_"), f"{group}._target_")
    return _annotations(group, *_beside(group), part)


def coerce_numbers(config: Config) -> None:
    """Write the parts' numbers as building them would, so that `"1e-3"` equals a saved 0.001."""
    for group in GROUPS:
        for key, kind in parameters_of(config, group).items():
            value = config[group].get(name := key.partition(".")[2])
            is_text = type(value) is str and not (references(value) or Key.PATH in marks_in(kind))
            if is_text and isinstance(number := check(key, value, kind), int | float):
                config[group][name] = number


def is_built_in(target: object) -> bool:
    module, _, name = str(target).rpartition(".")
    return module == parts.__name__ and name in parts.MODULES


@cache
def _top_level() -> Table:
    table = _table(annotations_of(StartSettings) | annotations_of(RunSettings))
    for heading, kind in annotations_of(RunSettings).items():
        if isinstance(kind, type) and is_dataclass(kind):
            table |= _table(_annotations(heading, kind))
    return table


@cache
def _built_in(group: str) -> Table:
    table: Table = {}
    for target in (*_beside(group), *(getattr(parts, name) for name in parts.BY_GROUP[group])):
        own = _table(_annotations(group, target))
        table |= {key: table.get(key, set()) | marks for key, marks in own.items()}
    return table


def _beside(group: str) -> list[Any]:
    """What takes the keys of a group that its part does not."""
    from rlrun.nets.normalizers import RewardScaler  # not before torch is needed

    beside: dict[str, list[Any]] = {
        "env": [EnvInputs, RewardScaler],
        "policy": [PolicyInputs],
        "algo": [ExpertSettings],
    }
    return beside.get(group, [])


def _annotations(heading: str, *targets: Callable[..., Any]) -> dict[str, Any]:
    pairs = (pair for target in targets for pair in annotations_of(target).items())
    return {f"{heading}.{name}": kind for name, kind in pairs}


def _table(annotations: dict[str, Any]) -> Table:
    return {key: marks for key, kind in annotations.items() if (marks := marks_in(kind))}
