"""Turning the dictionaries in `env.kwargs` into the dataclasses that a constructor expects."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from rlrun.errors import InputError, suggest


def with_dataclasses(
    creator: Callable[..., Any],
    arguments: Mapping[str, Any],
    defaults: Mapping[str, Any],
    prefix: str = "env.kwargs.",
) -> dict[str, Any]:
    """A dataclass is known by a parameter's annotation or default, or by its entry in `defaults`.

    The fields that `arguments` leave out keep the values of that default.
    """
    converted = dict(arguments)
    if not (nested := [name for name, value in arguments.items() if isinstance(value, dict)]):
        return converted
    parameters = _parameters(creator)
    for name in parameters.keys() & nested:
        annotation = parameters[name].annotation
        default = defaults.get(name, parameters[name].default)
        kinds = [type(default), annotation, *typing.get_args(annotation)]
        takes_dict = any((typing.get_origin(kind) or kind) in (dict, Mapping) for kind in kinds)
        if not takes_dict and (kind := next(filter(dataclasses.is_dataclass, kinds), None)):
            converted[name] = _instance(kind, default, arguments[name], f"{prefix}{name}.")
    return converted


def _parameters(creator: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(NameError):  # an annotation that only a type checker can find
        return inspect.signature(creator, eval_str=True).parameters
    return inspect.signature(creator).parameters


def _instance(kind: Any, default: Any, given: dict[str, Any], prefix: str) -> Any:
    fields = [field for field in dataclasses.fields(kind) if field.init]
    names = [field.name for field in fields]
    if unknown := [name for name in given if name not in names]:
        hint = suggest(str(unknown[0]), names, prefix)
        raise InputError(f"{kind.__name__} takes no {prefix}{unknown[0]}. {hint}")
    if isinstance(default, kind):
        values = {name: getattr(default, name) for name in names}
    else:
        factories = {field.name: field.default_factory for field in fields}
        values = {name: make() for name, make in factories.items() if callable(make)}
    values |= with_dataclasses(kind, given, values, prefix)
    for field in fields:
        if field.name not in values and field.default is dataclasses.MISSING:
            raise InputError(f"{kind.__name__} needs a value: add {prefix}{field.name}=...")
    return kind(**values)
