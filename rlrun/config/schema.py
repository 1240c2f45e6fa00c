"""Calling a constructor with a section of the config, checked against its signature.

A constructor's annotations are its schema, and pydantic does the checking. So a part needs no
decorator or config class, and a user's own part gets the same messages as a built-in one.
"""

import dataclasses
import functools
import inspect
import os
import re
import typing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from rlrun import parts
from rlrun.config.keys import Config, as_override, unknown_key
from rlrun.errors import InputError, suggest
from rlrun.files import typed_path
from rlrun.importer import import_module
from rlrun.marks import Initializes, Key
from rlrun.secrets import references, revealed
from rlrun.types import Settings

T = TypeVar("T")
_RULES = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
_PLAINER = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "list": "a list, in [brackets]",
}


def locate(name: object, key: str) -> Any:
    """The object that a `_target_` names."""
    if not isinstance(name, str):
        raise InputError(f"{key} must name a class, as in my_module.MyClass.")
    module, _, part = name.rpartition(".")
    if module == parts.__name__ and part not in parts.MODULES:
        raise InputError(f"{key}: there is no {name}. {suggest(part, parts.MODULES, module + '.')}")
    try:
        found = getattr(import_module(module), part)
    except (ModuleNotFoundError, AttributeError, ValueError) as error:
        raise InputError(
            f"{key}: cannot import {name} ({error}). Modules are looked for in the working "
            "directory, in --config-dir and among the installed packages."
        ) from None
    if not callable(found):
        raise InputError(f"{key}: {name} is not a class. Name one, as in my_module.MyClass.")
    return found


def build(section: str, config: Config, offered: Mapping[str, Any]) -> Any:
    """The part that `config["_target_"]` names."""
    target = locate(config.get("_target_"), f"{section}._target_")
    return construct(target, section, config, offered)


def construct(
    target: Callable[..., T], section: str, config: Config, offered: Mapping[str, Any]
) -> T:
    """Each parameter comes from the run (`offered`) or else from the config.

    What is offered under a dotted key is a last resort, for a parameter that has no other value.
    Numbers are written back to `config` as they were understood, so that 1e6 is saved as 1000000.
    """
    prefix = f"{section}." * bool(section)
    accepted = _accepted(target, offered)
    unknown = [key for key in config if key not in accepted and key != "_target_"]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(target).parameters.values())
    if unknown and not takes_any:
        raise unknown_key(f"{prefix}{unknown[0]}", [prefix + key for key in accepted])
    arguments = _arguments(target, prefix, config, offered)
    return target(**arguments, **{key: revealed(config[key]) for key in unknown})


def construct_from_part_of(target: Callable[..., T], section: str, config: Config) -> T:
    """For a section that holds other parts' keys too."""
    return target(**_arguments(target, f"{section}." * bool(section), config, {}))


def without_keys_of(config: Config, *targets: Callable[..., Any]) -> Config:
    taken = {key for target in targets for key in _accepted(target, {})}
    return {key: value for key, value in config.items() if key not in taken}


def annotations_of(target: Callable[..., Any]) -> dict[str, Any]:
    """Of each parameter, with those of any shared `Settings` in their place."""
    found: dict[str, Any] = {}
    for name, parameter in _parameters(target).items():
        kind = Any if parameter.annotation is parameter.empty else parameter.annotation
        found |= annotations_of(kind) if _is_shared(kind) else {name: kind}
    return found


def marks_in(annotation: Any) -> set[Key | Initializes]:
    if annotation is Path:
        return {Key.PATH}
    if isinstance(annotation, Key | Initializes):
        return {annotation}
    return {mark for part in typing.get_args(annotation) for mark in marks_in(part)}


def _parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(target, eval_str=True).parameters
    return {n: p for n, p in parameters.items() if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def _is_shared(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, Settings)


def _accepted(target: Callable[..., Any], offered: Mapping[str, Any]) -> list[str]:
    names = []
    for name, parameter in _parameters(target).items():
        if _is_shared(parameter.annotation):
            names += _accepted(parameter.annotation, offered)
        elif name not in offered:
            names.append(name)
    return names


def _arguments(
    target: Callable[..., Any], prefix: str, config: Config, offered: Mapping[str, Any]
) -> dict[str, Any]:
    arguments = {}
    for name, parameter in _parameters(target).items():
        kind = Any if parameter.annotation is parameter.empty else parameter.annotation
        if name in offered:
            arguments[name] = offered[name]
        elif _is_shared(kind):
            arguments[name] = kind(**_arguments(kind, prefix, config, offered))
        elif name in config:
            # Not a copy unless need be, since a section's numbers are written back too.
            given = revealed(config[name]) if references(config[name]) else config[name]
            if Key.PATH in marks_in(kind) and type(given) in (str, int, float):
                typed_path(given, prefix + name)
                given = os.path.expanduser(str(given))  # noqa: PTH111, since it may be no path
            arguments[name] = check(prefix + name, given, kind)
            if isinstance(arguments[name], int | float) and given is config[name]:
                config[name] = arguments[name]
        elif parameter.default is parameter.empty:
            if (key := prefix + name) not in offered:
                raise InputError(f"{key} needs a value: add +{key}=...")
            arguments[name] = offered[key]
    return arguments


def check(key: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`."""
    if isinstance(value, dict) and "_target_" not in value and dataclasses.is_dataclass(kind):
        return construct(typing.cast(Any, kind), key, value, {})
    objects = _objects(key, value)
    try:
        # Inside a tuple, since pydantic lets no rules be set for a bare dataclass.
        result = pydantic.TypeAdapter(tuple[kind], config=_RULES).validate_python([objects])[0]
    except pydantic.ValidationError as error:
        wanted = dict.fromkeys(_wanted(key, e["type"], e["msg"]) for e in error.errors())
        inside = isinstance(value, list) and any(
            isinstance(step, int) for fault in error.errors() for step in fault["loc"][1:]
        )
        raise _not_allowed(
            key, value, " or ".join(wanted), "each item" if inside else "it"
        ) from None
    if isinstance(value, bool) and not isinstance(result, bool):
        raise _not_allowed(key, value, "a number")
    return result


def _wanted(key: str, fault: str, message: str) -> str:
    """What pydantic wanted, in a user's words."""
    if fault == "dataclass_type":
        return f"set one key at a time, as in {key}.NAME=VALUE"
    plainer = _PLAINER.get(fault.partition("_")[0])
    return plainer or message.removeprefix("Input should be ")


def _not_allowed(key: str, value: Any, wanted: str, subject: str = "it") -> InputError:
    return InputError(f"{as_override(key, value)} is not allowed: {subject} should be {wanted}.")


def _objects(key: str, value: Any) -> Any:
    """`value` with each `_target_` inside it built. A wrapper waits for its environment."""
    if isinstance(value, list):
        return [_objects(f"{key}[{i}]", item) for i, item in enumerate(value)]
    is_wrapper = re.fullmatch(r"env\.wrappers\[\d+]", key)
    if is_wrapper and not isinstance(value, dict):
        value = {"_target_": value}
    if not isinstance(value, dict):
        return value
    items = {
        name: _objects(f"{key}.{name}", item)
        for name, item in value.items()
        if name not in ("_target_", "_partial_")
    }
    if "_target_" not in value and not is_wrapper:
        return items
    call = functools.partial(locate(value.get("_target_"), f"{key}._target_"), **items)
    return call if is_wrapper or value.get("_partial_") else call()
