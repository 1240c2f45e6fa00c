"""Dotted keys in plain nested configs."""

import json
import shlex
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from rlrun.config.synonyms import advice_for
from rlrun.errors import InputError, nearest, suggest
from rlrun.secrets import MASK, masked

Config = dict[str, Any]
Choices = dict[str, str]  # the file chosen from each group
Changes = dict[str, tuple[str, str]]  # the old and new value of each key, as text

GROUPS = ("algo", "env", "policy", "baseline", "sampler")
OPTIONAL_GROUPS = ("experiment", "tuned")
ALL_GROUPS = (*GROUPS, *OPTIONAL_GROUPS)
HEADINGS = (*GROUPS, "checkpoint", "eval", "log", "stop")
# Two ways to say one thing. Whichever a source sets, it clears the other.
_RIVALS = [
    ("n_epochs", "total_steps"),
    ("batch_size", "batch_episodes"),
    ("eval.every", "eval.every_steps"),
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
        if not isinstance(config := config.setdefault(parent, {}), dict):
            raise InputError(f"There is no key {key}: {parent} is one value. Set it as a whole.")
    config[last] = value


def nest(flat: Config) -> Config:
    config: Config = {}
    for key, value in flat.items():
        assign(config, key, value)
    return config


def is_under(key: str, heading: str) -> bool:
    return f"{key}.".startswith(f"{heading}.")


def is_open(key: str) -> bool:
    """Whether the key lies in a dictionary of arguments, which takes any name."""
    return any(part.endswith("kwargs") for part in key.split("."))


def rivals_of(given: Collection[str]) -> set[str]:
    """The keys, not among those `given`, that say the same as one of them."""
    pairs = (pair for pair in _RIVALS if any(key in given for key in pair))
    return {key for pair in pairs for key in pair if key not in given}


def outdated_by(given: Config, earlier: Config, source: str) -> list[str]:
    """The keys of the flat config `earlier` that `given` clears."""
    cleared = []
    for pair in _RIVALS:
        named = [key for key in pair if given.get(key) is not None]
        if len(named) == 2:
            raise InputError(f"{source} gives both {pair[0]} and {pair[1]}. Give only one.")
        cleared += [key for key in pair if named and key not in named and key in earlier]
    return cleared


def differences(old: Config, new: Config) -> Changes:
    """A new password is no change."""
    before, after = flatten(old), flatten(new)
    changes = {}
    for key in before | after:
        a, b = before.get(key, {}), after.get(key, {})  # no arguments are the same as none
        if a == b or as_text(a) == as_text(b):  # so 1 equals 1.0 and "1", and NaN itself
            continue
        there, here = (masked({key: value})[key] for value in (a, b))
        secret_text = masked({key: ""})[key] == MASK and str in (type(a), type(b))
        if {} not in (a, b) and (secret_text or (there == here and isinstance(a, str | list))):
            continue
        changes[key] = (_or_unset(there), _or_unset(here))
    return changes


def _or_unset(value: Any) -> str:
    return "unset" if value == {} else as_text(value)


def as_text(value: Any) -> str:
    """As a user would type it."""
    return (
        value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
    )


def as_override(key: str, value: Any) -> str:
    return shlex.quote(f"{key}={as_text(masked({key: value})[key])}")


def unknown_key(key: str, among: Iterable[str]) -> InputError:
    known = [other for other in among if not other.startswith("hydra.")]
    section, _, name = key.rpartition(".")
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    prefix = f"{section}." * bool(section)
    siblings = {
        other.removeprefix(prefix).split(".")[0] for other in known if other.startswith(prefix)
    } - {"_target_"}
    if foreign := advice_for(key, known):
        hint = foreign
    elif section == "stop" and not nearest(name, siblings):
        hint = f"To stop by a metric, use stop.metric={name} with stop.above or stop.below."
    elif elsewhere:
        hint = f"Did you mean {' or '.join(sorted(elsewhere))}?"
    elif section == "env" and not nearest(name, siblings):
        hint = f"For an argument of the environment itself, use env.kwargs.{name}."
    elif siblings:
        hint = suggest(name, siblings, prefix)
    else:
        close = nearest(key, known)
        hint = f"Did you mean {close}?" if close else "`--cfg job` lists the keys."
    return InputError(f"There is no key {key}. {hint}")
