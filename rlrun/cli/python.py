"""`rlrun.train`: the command, from Python."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rlrun.capture import Capture
from rlrun.cli.train import command
from rlrun.config.compose import is_env_id
from rlrun.config.keys import ALL_GROUPS, Config, flatten
from rlrun.config.overrides import as_word
from rlrun.errors import InputError
from rlrun.secrets import redacting_errors


def train(overrides: Sequence[str] = (), **settings: Any) -> Path:
    """Do what `rlrun` does with these command-line arguments, and return the folder of the results.

    Each keyword is one more override, and a dict gives nested keys. A group's dict may hold its
    choice as "name". `env` is a choice or an id, or a class or function that makes an environment.

    Raises `InputError` for bad input, `RunError` or the environment's own exception for a failure,
    and `KeyboardInterrupt` once a signal has stopped the run.
    """
    if isinstance(overrides, str):
        raise InputError(f"Give the overrides as a list: rlrun.train({overrides.split()}).")
    words = list(map(str, overrides))
    with redacting_errors(), ExitStack() as stack:
        given = _as_keys(settings, words)
        if callbacks := given.get("callbacks"):
            given["callbacks"] = _named_callbacks(callbacks, stack)
        capture = Capture.of(_objects_in(given), with_values=True)
        _install(capture, stack)
        if callbacks and capture.source:
            _watch(capture, given, stack)
        for key, value in given.items():
            plain = _plain(value, capture, ":" if key == "env.id" else ".")
            if "kwargs" in key and any(_objects_in(value)):  # or it would get a name, as text
                raise InputError(f"{key} must be plain data. Use env=lambda: MyEnv(thing).")
            is_choice = key in ALL_GROUPS and isinstance(value, str)
            words.append(f"{key}={value}" if is_choice else as_word(key, plain))
        folder = command(words)
    if folder is None:
        raise InputError("Those flags only print, so nothing was trained.")
    return folder


def _as_keys(settings: Config, words: list[str]) -> Config:
    given = {
        key.removesuffix(".name") if key.removesuffix(".name") in ALL_GROUPS else key: value
        for key, value in flatten(settings).items()
        if not (isinstance(value, Mapping) and not value)
    }
    env = given.get("env", "gym")
    if callable(env) or (isinstance(env, str) and is_env_id(env)):
        given |= {"env": "gym", "env.id": env}
    elif not isinstance(env, str):
        raise InputError(
            f"env is a {type(env).__name__}, and rlrun makes several. Give the class, or a "
            "function that makes one, as in env=lambda: MyEnv(size=5)."
        )
    typed = {word.partition("=")[0] for word in words}
    if "env.id" in given and {"env", "experiment", "resume"}.isdisjoint({*given, *typed}):
        given["env"] = "gym"
    if "resume" in given and "env.id" in given and not isinstance(given["env.id"], str):
        raise InputError("resume takes the environment from the run, so leave env out.")
    return given


def _named_callbacks(callbacks: Any, stack: ExitStack) -> list[Any]:
    from rlrun.run.user_callbacks import given_callbacks

    entries = list(callbacks) if isinstance(callbacks, list | tuple) else [callbacks]
    objects = [entry for entry in entries if not isinstance(entry, str | Mapping)]
    capture = Capture.of(objects, with_values=False)
    _install(capture, stack)
    live = {capture.name(each, ":"): each for each in objects}
    stack.callback(given_callbacks.reset, given_callbacks.set(live))
    return [
        each if isinstance(each, str | Mapping) else capture.name(each, ":") for each in entries
    ]


def _watch(capture: Capture, given: Config, stack: ExitStack) -> None:
    from rlrun.run.user_callbacks import copy_is_stale

    def has_changed() -> bool:
        try:
            return Capture.of(_objects_in(given), with_values=True).module != capture.module
        except InputError:  # as it did not before
            return True

    stack.callback(copy_is_stale.reset, copy_is_stale.set(has_changed))


def _install(capture: Capture, stack: ExitStack) -> None:
    """Where the run finds the module, and takes its own copy."""
    if capture.source:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="rlrun-"))
        Path(folder, f"{capture.module}.py").write_text(capture.source)
        sys.path.append(folder)
        stack.callback(lambda: sys.path.remove(folder))


def _objects_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _objects_in(item)
    elif callable(value):
        yield value


def _plain(value: Any, capture: Capture, separator: str) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item, capture, separator) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, capture, separator) for item in value]
    if callable(value):
        return capture.name(value, separator)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None or isinstance(value, bool | int | float | str | list):
        return value
    raise InputError(
        f"A setting must be plain data, and one is a {type(value).__name__}. To give an object to "
        "the environment, do so in a function, as in env=lambda: MyEnv(thing)."
    )
