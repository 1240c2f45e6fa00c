"""The numbers in an environment's `info`, and the keys there that are rlrun's own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlrun.envs.spaces.observations import to_numpy

OWN = "rlrun/"  # begins each of those keys
# 1 where a time limit hid an episode's last observation, so that the one before stands in for it.
NO_FINAL_OBSERVATION = f"{OWN}no_final_observation"

NUMBERS = (int, float, np.integer, np.floating, np.bool)
MASK_NAMES = ("action_mask", "action_masks")

_DEEPEST = 4  # dictionaries within each other
_MOST_NESTED = 200  # entries; a larger dictionary is a table
_CLOCK = "episode/t"  # from Gymnasium's RecordEpisodeStatistics
_HEADINGS = ("task", "trial")  # after which a slash means something else


@dataclass(frozen=True)
class Parcel:
    """As a value in an environment's `info`, it reaches the batch whole, in an array of objects."""

    content: Any


def entries(
    info: Mapping[Any, Any], prefix: str = "", depth: int = 1, given: Any = None
) -> Iterator[tuple[str, Any, Any]]:
    """Each value's name and the value, and the mask that Gymnasium keeps beside it, or None.

    A value in a nested dictionary has a name such as `reward/speed`.
    """
    for key, value in info.items():
        if not isinstance(key, str) or key in MASK_NAMES:
            continue
        name, mask = prefix + key, info.get(f"_{key}", given)
        if not isinstance(value, Mapping):
            if name != _CLOCK and not (key.startswith("_") and key[1:] in info):
                yield name, value, mask
        elif depth < _DEEPEST and len(value) <= _MOST_NESTED:
            yield from entries(value, name + ("." if name in _HEADINGS else "/"), depth + 1, mask)


def numbers_in(info: Mapping[Any, Any]) -> Iterator[tuple[str, Any]]:
    """Those of one environment, and its parcels."""
    for key, value in info.items():
        if isinstance(value, NUMBERS) and isinstance(key, str):  # as nearly all are
            yield key, value
            continue
        for name, inner, _ in entries({key: value}):
            if isinstance(inner := to_numpy(inner), np.ndarray) and inner.size == 1:
                inner = inner.item()
            if isinstance(inner, (*NUMBERS, Parcel)):
                yield name, inner
