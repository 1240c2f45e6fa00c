"""Finding that a script has changed a constant of a module, as in `my_env.GRAVITY = 3`.

Another process would import the module anew, and so play another task.
"""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from rlrun.source import is_users, read

_SCALARS = (bool, int, float, str, type(None))


def users_module(thing: Any) -> ModuleType | None:
    """The one that a module, class or function is or comes from."""
    if not isinstance(thing, ModuleType | type | FunctionType):
        return None
    name = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    module = sys.modules.get(name)
    return module if is_users(name or "", getattr(module, "__file__", None) or "") else None


def unlike_their_files(modules: Iterable[ModuleType]) -> set[ModuleType]:
    """Those modules and the user's others that they lead to, if any of them has been changed."""
    reached, waiting = set(), set(modules)
    while waiting:
        reached.add(module := waiting.pop())
        waiting |= set(filter(None, map(users_module, [*vars(module).values()]))) - reached
    return reached if any(map(_is_altered, reached)) else set()


def _is_altered(module: ModuleType) -> bool:
    try:
        tree = ast.parse(read(Path(inspect.getfile(module))) or b"")
    except SyntaxError:  # it has been edited since, and the run will say so
        return False
    return any(_differs(*pair) for pair in _constants(tree.body, module))


def _constants(body: list[ast.stmt], owner: Any) -> Iterator[tuple[Any, Any]]:
    """For each name that is given one literal and nothing else: that, and what it has now."""
    stored = [
        node.id
        for statement in body
        if not isinstance(statement, ast.ClassDef | ast.FunctionDef)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    now = getattr(owner, "__dict__", {})
    for statement in body:
        match statement:
            case ast.ClassDef(name=name) if _is_plain_class(now.get(name)):
                yield from _constants(statement.body, now[name])
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                if value and stored.count(name) == 1 and name in now:
                    with suppress(ValueError, TypeError):
                        written = ast.literal_eval(value)
                        if not inspect.isdatadescriptor(now[name]):
                            yield written, now[name]


def _is_plain_class(thing: Any) -> bool:
    """An enumeration or a named tuple makes other things of its literals."""
    return isinstance(thing, type) and not issubclass(thing, Enum | tuple)


def _differs(written: Any, now: Any) -> bool:
    """What has been added to a container is taken for a cache or a log, and does not count."""
    if isinstance(written, dict) and isinstance(now, dict):
        return any(_differs(value, now.get(key)) for key, value in written.items())
    if isinstance(written, list | tuple) and isinstance(now, list | tuple):
        return bool(written) and (len(now) != len(written) or any(map(_differs, written, now)))
    if isinstance(written, _SCALARS):
        return not isinstance(now, _SCALARS) or now != written
    return type(now) is not type(written)
