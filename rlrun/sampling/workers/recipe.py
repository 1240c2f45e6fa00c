"""An environment factory, packed so that a process that never ran the user's script can use it."""

import inspect
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from rlrun.envs.factory import EnvFactory
from rlrun.envs.locate import find_spec
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.importer import find_file
from rlrun.sampling.workers.wire import dumps
from rlrun.sampling.workers.workplace import Workplace


def _origin(env_id: str, workplace: Workplace) -> tuple[EnvSpec | None, Path | None]:
    """The spec or the file that a worker needs in order to find `env_id`."""
    source = env_id.rpartition(":")[0]
    spec = file = None
    if source in ("", "__main__"):  # the user's script may have defined or registered it
        with suppress(InputError):  # a suite may have ids of its own
            spec = find_spec(env_id)
    elif source.endswith(".py"):
        file = find_file(source)
        for module in list(sys.modules.values()):
            if inspect.ismodule(module) and vars(module).get("__file__") == str(file):
                cloudpickle.register_pickle_by_value(module)  # no import statement would find it
    return spec, file and workplace.moved(file)


def pack(env: EnvFactory, spaces: Spaces, workplace: Workplace) -> bytes:
    origins = [_origin(source.id, workplace) for source in env.sources()]
    try:
        return dumps((env, spaces, origins))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The env section cannot be sent to workers: {error}. Have the environment make that "
            "object itself, or use sampler=local."
        ) from None


def unpack(recipe: bytes, root: Path) -> tuple[EnvFactory, Spaces]:
    """`root` holds the copies of the user's folders, if any were sent."""
    env, spaces, origins = pickle.loads(recipe)
    for source, (spec, file) in zip(env.sources(), origins, strict=True):
        if spec:
            gym.registry[spec.id] = spec
            source.id = spec.id if source.id.startswith("__main__:") else source.id
        if file:
            source.id = f"{root / file}:{source.id.rpartition(':')[2]}"
    return env, spaces
