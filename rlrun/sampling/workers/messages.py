"""What passes between the learner and a worker: a request, any heartbeats, then a reply."""

import inspect
import io
import pickle
import sys
from collections import ChainMap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import cloudpickle
import torch
from torch import Tensor, nn

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.importer import find_file
from rlrun.sampling.workers.user_files import UserFiles
from rlrun.types import Actor, Array, Batch, BatchSize, State

_ALIGNMENT = 64  # bytes, of every tensor that torch allocates


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Make the environments `envs`, and bring them to the state `saved` if there is one."""

    user_files: UserFiles
    recipe: bytes  # packed, because it may name modules that only `user_files` has
    seed: int
    n_envs: int  # that fill one batch
    envs: range
    threads: int
    generators: State | None  # the global ones to begin with, in place of its own seed's
    saved: bytes | None = None


@dataclass(frozen=True)
class Collect:
    actor: Actor
    size: BatchSize


class Save:
    """Reply with the state."""


@dataclass
class Reply:
    batch: Batch | None = None
    saved: bytes | None = None  # the state after this request; pickled, as it is seldom read
    messages: list[tuple[int, str]] = field(default_factory=list)  # to log, with their levels
    failure: str | None = None


def dumps(value: object) -> bytes:
    """A pickle that can also hold classes from the user's script or notebook."""
    with io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


def _reduce_tensor(tensor: Tensor) -> Any:
    """Torch's own way is slow, and sends the whole of a flat parameter with each view of it."""
    values = tensor.detach().cpu()
    offset = values.data_ptr() % _ALIGNMENT
    if not values.is_contiguous():
        values = values.clone()  # which closes gaps, and keeps the order of the axes in memory
    data = values.as_strided([values.numel()], [1]).view(torch.uint8).numpy()
    trained = tensor.requires_grad if isinstance(tensor, nn.Parameter) else None
    return _tensor, (data, offset, values.dtype, tuple(values.shape), values.stride(), trained)


def _tensor(
    data: Array,
    offset: int,
    dtype: torch.dtype,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    trained: bool | None,
) -> Tensor:
    """As far from a boundary as the original was, since MKL's rounding can depend on that."""
    memory = torch.empty(offset + len(data), dtype=torch.uint8)[offset:]
    memory.numpy()[:] = data
    values = memory.view(dtype).as_strided(shape, strides)
    return values if trained is None else nn.Parameter(values, trained)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    dispatch_table: ClassVar[Any] = ChainMap(
        {Tensor: _reduce_tensor, nn.Parameter: _reduce_tensor}, cloudpickle.Pickler.dispatch_table
    )


def _file_of(env_id: str, user_files: UserFiles) -> Path | None:
    """Where a worker finds the file that `env_id` names, if it names one."""
    source = env_id.rpartition(":")[0]
    file = find_file(source) if source.endswith(".py") else None
    for module in list(sys.modules.values()) if file else ():
        if inspect.ismodule(module) and vars(module).get("__file__") == str(file):
            cloudpickle.register_pickle_by_value(module)  # no import statement would find it
    return file and user_files.moved(file)


def pack(env: EnvFactory, spaces: Spaces, user_files: UserFiles) -> bytes:
    files = [_file_of(source.id, user_files) for source in env.sources()]
    try:
        return dumps((env.portable(), spaces, files))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The env section cannot be sent to workers: {error}. Have the environment make that "
            "object itself, or use sampler=local."
        ) from None


def unpack(recipe: bytes, root: Path) -> tuple[EnvFactory, Spaces]:
    """`root` holds the copies of the user's folders, if any were sent."""
    env, spaces, files = pickle.loads(recipe)
    for source, file in zip(env.sources(), files, strict=True):
        if file:
            source.id = f"{root / file}:{source.id.rpartition(':')[2]}"
    return env, spaces
