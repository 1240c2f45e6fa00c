"""An environment factory, packed so that a process that never ran the user's script can use it."""

import inspect
import pickle
import sys
from pathlib import Path

import cloudpickle

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.importer import find_file
from rlrun.sampling.workers.wire import dumps
from rlrun.sampling.workers.workplace import Workplace


def _file_of(env_id: str, workplace: Workplace) -> Path | None:
    """Where a worker finds the file that `env_id` names, if it names one."""
    source = env_id.rpartition(":")[0]
    file = find_file(source) if source.endswith(".py") else None
    for module in list(sys.modules.values()) if file else ():
        if inspect.ismodule(module) and vars(module).get("__file__") == str(file):
            cloudpickle.register_pickle_by_value(module)  # no import statement would find it
    return file and workplace.moved(file)


def pack(env: EnvFactory, spaces: Spaces, workplace: Workplace) -> bytes:
    files = [_file_of(source.id, workplace) for source in env.sources()]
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
