"""An environment factory, packed so that a process that never ran the user's script can use it."""

import inspect
import pickle
import sys
from contextlib import suppress
from pathlib import Path

import cloudpickle
import gymnasium as gym

from rlrun.envs.factory import EnvFactory
from rlrun.envs.locate import find_spec
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError
from rlrun.sampling.workers.wire import dumps
from rlrun.sampling.workers.workplace import Workplace


def pack(env: EnvFactory, spaces: Spaces, workplace: Workplace) -> bytes:
    source = env.id.rpartition(":")[0]
    spec = file = None
    if source in ("", "__main__"):  # the user's script may have defined or registered it
        with suppress(InputError):  # a suite may have ids of its own
            spec = find_spec(env.id)
    elif source.endswith(".py"):
        places = (Path(root, Path(source).expanduser()) for root in (".", *sys.path))
        file = next(place.resolve() for place in places if place.is_file())
        for module in list(sys.modules.values()):
            if inspect.ismodule(module) and vars(module).get("__file__") == str(file):
                cloudpickle.register_pickle_by_value(module)  # no import statement would find it
    try:
        return dumps((env, spaces, spec, file and workplace.moved(file)))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(
            f"The env section cannot be sent to workers: {error}. Have the environment make that "
            "object itself, or use sampler=local."
        ) from None


def unpack(recipe: bytes, root: Path) -> tuple[EnvFactory, Spaces]:
    """`root` holds the copies of the user's folders, if any were sent."""
    env, spaces, spec, file = pickle.loads(recipe)
    if spec:
        gym.registry[spec.id] = spec
        env.id = spec.id if env.id.startswith("__main__:") else env.id
    if file:
        env.id = f"{root / file}:{env.id.rpartition(':')[2]}"
    return env, spaces
