"""Walking nested Gymnasium spaces."""

from collections.abc import Iterable, Iterator
from typing import Any

from gymnasium import spaces

from rlrun.errors import InputError

Path = tuple[str | int, ...]
Subspace = spaces.Box | spaces.Discrete[Any] | spaces.MultiDiscrete | spaces.MultiBinary
_FIXED_SHAPE = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def children(space: Any) -> Iterable[tuple[Any, spaces.Space[Any]]]:
    """Of a Dict or a Tuple, each with its key."""
    return space.items() if isinstance(space, spaces.Dict) else enumerate(space)


def subspaces(
    space: spaces.Space[Any], role: str, path: Path = ()
) -> Iterator[tuple[Path, Subspace]]:
    """The fixed-shape spaces inside `space`, in order. Any other kind is refused."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in children(space):
            yield from subspaces(child, role, (*path, key))
    elif isinstance(space, _FIXED_SHAPE):
        yield path, space
    else:
        remedy = "Convert it to a Box, Discrete, MultiDiscrete or MultiBinary with env.wrappers"
        if role == "observation" and path and isinstance(path[0], str):
            remedy += ", or list the other keys in env.observation_keys"
        raise InputError(
            f"{describe(role, path)} is a {type(space).__name__} space, which has no fixed shape "
            f"that a network can use. {remedy}."
        )


def value_at(value: Any, path: Path) -> Any:
    for key in path:
        value = value[key]
    return value


def assemble(space: spaces.Space[Any], values: Iterator[Any]) -> Any:
    """A member of `space` from the values of its leaves, in order."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(child, values) for key, child in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(child, values) for child in space)
    return next(values)


def describe(role: str, path: Path) -> str:
    return role + "".join(f"[{key!r}]" for key in path)
