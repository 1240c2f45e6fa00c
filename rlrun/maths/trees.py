"""Tensors nested in dataclasses and tuples."""

from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any

from torch import Tensor


def map_tensors(function: Callable[..., Tensor], *trees: Any) -> Any:
    """Of trees with one structure: another, with `function` of the tensors in each place."""
    first = trees[0]
    if isinstance(first, Tensor):
        return function(*trees)
    if (branches := _branches(first)) is None:
        return first
    places = zip(branches, *map(_branches, trees[1:]), strict=True)
    mapped = [map_tensors(function, *same) for same in places]
    return tuple(mapped) if type(first) is tuple else type(first)(*mapped)


def leaves(tree: Any) -> list[Any]:
    """Its tensors and its other values, in order."""
    if (branches := _branches(tree)) is None:
        return [tree]
    found: list[Any] = []
    for branch in branches:
        found += [branch] if type(branch) is Tensor else leaves(branch)
    return found


def _branches(tree: Any) -> Any:
    if isinstance(tree, tuple):
        return tree
    return vars(tree).values() if is_dataclass(tree) else None
