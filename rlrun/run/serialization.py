"""States on disk, as tensors and plain data only, so that loading one never runs code."""

import pickle
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rlrun.errors import InputError, RunError
from rlrun.types import State

_NUMPY = "__numpy__"  # the key of a tensor that stands for a NumPy array
_NUMPY_SCALAR = "__numpy_scalar__"
_LARGEST_COPY = 1 << 24  # bytes


def save(state: State, path: Path) -> None:
    with path.open("wb") as file:
        try:
            torch.save(encode(state, path.stem), file)
        except RuntimeError as error:  # torch buries a full disk under an error of its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None


def load(path: Path) -> State:
    """Large arrays stay mapped to the file, so that refilling a buffer needs no second one."""
    try:
        return _decode(torch.load(path, map_location="cpu", weights_only=True, mmap=True))
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        raise InputError(f"{path} is not tensors and plain data, so it was not loaded.") from None


def checksum(path: Path) -> str:
    """CRC-32: it is there to catch accidents, and is several times as quick as SHA-256."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def encode(value: Any, where: str) -> Any:
    """`value` with its NumPy parts as tensors. Anything that could not be loaded is refused."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        # Empty arrays may share an address, and torch refuses to save one as two types.
        own = value if value.size else value.copy()
        tensor = torch.from_numpy(np.require(own, requirements=["C", "W"]))
        return {_NUMPY if isinstance(value, np.ndarray) else _NUMPY_SCALAR: tensor}
    if isinstance(value, Mapping):
        return {encode(key, where): encode(item, f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [encode(item, where) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, torch.Tensor):
        return value.cpu()  # so that the file opens on any machine
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise RunError(
        f"Cannot save {where}, which is a {type(value).__name__}. A state_dict may hold only "
        "numbers, strings, arrays and tensors, in lists, tuples and dicts."
    )


def _decode(value: Any) -> Any:
    if isinstance(value, torch.Tensor) and value.nbytes <= _LARGEST_COPY:
        return value.clone()  # what a part keeps must not hold on to a file that will be pruned
    if isinstance(value, dict):
        if _NUMPY in value:
            return _decode(value[_NUMPY]).numpy()
        if _NUMPY_SCALAR in value:
            return value[_NUMPY_SCALAR].numpy()[()]
        return {key: _decode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_decode, value))
    return value
