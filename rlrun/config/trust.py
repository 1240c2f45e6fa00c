"""A saved config is data. Code that it names outside rlrun is imported only when trusted."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlrun.config.keys import GROUPS, Config, flatten
from rlrun.config.meanings import Marks, is_built_in
from rlrun.errors import InputError
from rlrun.marks import Key
from rlrun.secrets import references

_ONLY_IN_TRAINING = ("algo", "baseline", "sampler", "callbacks")


def outside_code(config: Config) -> list[str]:
    """Each place where the config names code other than rlrun's own, or reads a variable."""
    found: list[str] = []
    for key, section in config.items():
        if key in GROUPS and is_built_in(section.get("_target_")):
            section = {name: value for name, value in section.items() if name != "_target_"}
        found += _targets(key, section)
        if key in GROUPS:
            found += _marked_as_code(key, section)
        elif key == "callbacks":
            items = section if isinstance(section, list) else [section]
            found += [f"{key}: {item}" for item in items if not isinstance(item, dict)]
    found += [
        f"{key}: ${{oc.env:{name}}}"
        for key, value in flatten(config).items()
        for name in references(value)
    ]
    return found


def for_acting(config: Config) -> Config:
    """Without the parts that only training builds."""
    return {key: value for key, value in config.items() if key not in _ONLY_IN_TRAINING}


def for_the_network(config: Config) -> Config:
    return {key: value for key, value in for_acting(config).items() if key != "env"}


def _targets(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield f"{key}._target_: {value['_target_']}"
        for name, item in value.items():
            yield from _targets(f"{key}.{name}", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _targets(f"{key}[{index}]", item)


def _marked_as_code(group: str, section: Config) -> Iterator[str]:
    """By the marks of all built-in parts, and never by those that a run has recorded."""
    for parameter, value in section.items():
        marks = Marks().of(key := f"{group}.{parameter}")
        for item in value if isinstance(value, list) else [value]:
            name = item.get("id") if isinstance(item, dict) else item  # as a task is given
            if (name and Key.CODE in marks) or (":" in str(name) and Key.CODE_WITH_COLON in marks):
                yield f"{key}: {name}"


def refuse_code(run: Path, names: list[str], remedy: str) -> None:
    """For the `outside_code` of a run that is not trusted."""
    if names:
        listing = "".join(f"\n  {name!r}" for name in names)
        reads = ", or environment variables that it would read" * bool(references(names))
        raise InputError(
            f"{run} names code outside rlrun, which opening it would run{reads}:{listing}\n"
            f"If you trust it, add {remedy}."
        )
