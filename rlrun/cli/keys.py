"""Dotted keys in plain nested configs."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from rlrun.errors import InputError, suggest

Config = dict[str, Any]

GROUPS = ("algo", "env", "policy", "baseline", "sampler")
# Two ways to say one thing. Whichever a source sets, it clears the other.
RIVALS = [
    ("n_epochs", "total_steps"),
    ("batch_size", "batch_episodes"),
    ("algo.minibatch_size", "algo.n_minibatches"),
    ("baseline.minibatch_size", "baseline.n_minibatches"),
]


def flatten(config: Mapping[Any, Any], prefix: str = "") -> Config:
    flat: Config = {}
    for key, value in config.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def assign(config: Config, key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        config = config.setdefault(parent, {})
    config[last] = value


def is_open(key: str) -> bool:
    """Whether the key lies in a dictionary of arguments, which takes any name."""
    return any(part.endswith("kwargs") for part in key.split("."))


def outdated_by(given: Config, earlier: Config, source: str) -> list[str]:
    """The keys of the flat config `earlier` that `given` clears."""
    cleared = []
    for pair in RIVALS:
        named = [key for key in pair if given.get(key) is not None]
        if len(named) == 2:
            raise InputError(f"{source} gives both {pair[0]} and {pair[1]}. Give only one.")
        cleared += [key for key in pair if named and key not in named and key in earlier]
    return cleared


def differences(old: Config, new: Config) -> list[str]:
    before, after = flatten(old), flatten(new)
    unset: Config = {}  # so that an empty dictionary of arguments equals none at all
    return [key for key in before | after if before.get(key, unset) != after.get(key, unset)]


def as_override(key: str, value: Any) -> str:
    """As a user would type it."""
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return shlex.quote(f"{key}={text}")


def unknown_key(key: str, known: Config) -> InputError:
    section, _, name = key.rpartition(".")
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    prefix = f"{section}." * bool(section)
    siblings = {
        other.removeprefix(prefix).split(".")[0] for other in known if other.startswith(prefix)
    } - {"_target_", "hydra"}
    if not siblings:
        hint = suggest(key, [other for other in known if not other.startswith("hydra.")])
        hint = hint if hint.startswith("Did") else "`--cfg job` lists the keys."
    elif elsewhere and not elsewhere[0].startswith("hydra."):
        hint = f"Did you mean {' or '.join(elsewhere)}?"
    else:
        hint = suggest(name, siblings, prefix)
    if section == "env" and not hint.startswith("Did"):
        hint = f"For an argument of the environment itself, use env.kwargs.{name}."
    return InputError(f"There is no key {key}. {hint}")
