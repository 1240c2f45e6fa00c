"""A saved config is data. Code that it names outside rlrun is imported only when trusted."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rlrun import parts
from rlrun.config.keys import GROUPS, Config, flatten
from rlrun.errors import InputError
from rlrun.run.directory import RunDirectory
from rlrun.secrets import references

_OWN = [f"{parts.__name__}.{name}" for name in parts.MODULES]
_ONLY_IN_TRAINING = ("algo", "baseline", "sampler")


def outside_code(config: Config) -> list[str]:
    """Each place where the config names code other than rlrun's own, or reads a variable."""
    found: list[str] = []
    for key, section in config.items():
        if key in GROUPS and section.get("_target_") in _OWN:
            section = {name: value for name, value in section.items() if name != "_target_"}
        found += _targets(key, section)
    env = config["env"]
    if ":" in str(env.get("id")):
        found.append(f"env.id: {env['id']}")
    if isinstance(tasks := env.get("tasks"), list):
        ids = [task.get("id") if isinstance(task, dict) else task for task in tasks]
        found += [f"env.tasks: {name}" for name in ids if ":" in str(name)]
    if isinstance(wrappers := env.get("wrappers"), list):
        found += [f"env.wrappers: {name}" for name in wrappers if isinstance(name, str)]
    if function := config.get("algo", {}).get("cell_function"):
        found.append(f"algo.cell_function: {function}")
    if address := config.get("sampler", {}).get("address"):  # a cluster answers in pickles
        found.append(f"sampler.address: {address}")
    found += [
        f"{key}: ${{oc.env:{name}}}"
        for key, value in flatten(config).items()
        for name in references(value)
    ]
    return found


def for_acting(config: Config) -> Config:
    """Without the parts that only training builds."""
    return {key: value for key, value in config.items() if key not in _ONLY_IN_TRAINING}


def _targets(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield f"{key}._target_: {value['_target_']}"
        for name, item in value.items():
            yield from _targets(f"{key}.{name}", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _targets(f"{key}[{index}]", item)


def admit(run: RunDirectory, config: Config, *, trusted: bool, remedy: str) -> None:
    """Refuse a saved config that names outside code, unless it is trusted."""
    if not trusted:
        refuse(run, outside_code(config), remedy)


def refuse(run: RunDirectory, names: list[str], remedy: str) -> None:
    if names:
        listing = "".join(f"\n  {name!r}" for name in names)
        reads = ", or environment variables that it would read" * bool(references(names))
        raise InputError(
            f"{run.path} names code outside rlrun, which opening it would run{reads}:{listing}\n"
            f"If you trust it, add {remedy}."
        )


def extend_import_path(folders: Iterable[str]) -> None:
    """At the end, so that no file of the user's shadows an installed package."""
    sys.path += [folder for folder in dict.fromkeys(folders) if folder not in sys.path]
