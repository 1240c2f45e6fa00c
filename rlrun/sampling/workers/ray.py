"""`sampler=ray`: workers on a Ray cluster, or on a private instance of Ray.

Only the helper process imports Ray, which would otherwise take over the learner's signal handlers.
"""

import importlib.util
import logging
import re
import socket
from pathlib import Path
from typing import Annotated

from rlrun.envs.factory import EnvFactory
from rlrun.envs.spaces import Spaces
from rlrun.errors import InputError, RunError
from rlrun.extras import install_command
from rlrun.marks import Key
from rlrun.sampling.workers.pool import Pool, WorkerSettings
from rlrun.sampling.workers.ray_driver import Cluster, Private
from rlrun.sampling.workers.spawner import WorkerSpawner
from rlrun.sampling.workers.user_files import UserFiles
from rlrun.system import usable_cores

log = logging.getLogger(__name__)

_DRIVER = f"{__package__}.ray_driver"
_HOW = (
    "Give the HOST:PORT that `ray start --head` printed, or auto, or null for a private instance."
)


class RaySampler(Pool):
    def __init__(
        self,
        *,
        env: EnvFactory,
        spaces: Spaces,
        seed: int,
        settings: WorkerSettings,
        address: Annotated[str | None, Key.OPERATIONAL, Key.CODE],  # a cluster answers in pickles
        send_files: Annotated[bool, Key.OPERATIONAL],
    ) -> None:
        if not importlib.util.find_spec("ray"):
            raise InputError(f"sampler=ray needs Ray. To install it:\n  {install_command('ray')}")
        user_files = UserFiles.here()
        if address is None:
            cores = len(usable_cores())
            spawner = WorkerSpawner(
                _DRIVER, Private(settings.count(cores) + settings.spare_workers)
            )
        else:
            _check(address)
            if send_files and (user_files.has_user_code() or _names_a_file(env)):
                user_files = user_files.copied()
            spawner = WorkerSpawner(_DRIVER, Cluster(address, user_files.files()))
            cores = _join(spawner, settings)
        try:
            super().__init__(
                env=env,
                spaces=spaces,
                seed=seed,
                settings=settings,
                cores=cores,
                spawner=spawner,
                user_files=user_files,
            )
        except BaseException:
            spawner.close()
            raise


def _check(address: str) -> None:
    """Ray itself would go on trying a wrong address for minutes."""
    if address == "auto":
        return
    parts = re.fullmatch(r"(?:([\w.-]+)|\[([\w:]+)]):(\d{1,5})", address, re.ASCII)
    if not parts or int(parts[3]) > 65_535:
        raise InputError(f"sampler.address={address} is not an address. {_HOW}")
    try:
        socket.create_connection((parts[1] or parts[2], int(parts[3])), timeout=5).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Nothing answers at sampler.address={address}: {error}. {_HOW}") from None


def _join(spawner: WorkerSpawner, settings: WorkerSettings) -> int:
    """Returns the number of CPUs in the cluster."""
    try:
        cores: int = spawner.open()
    except RunError as error:
        raise InputError(f"{error} {_HOW}") from None
    if (needed := settings.count(cores) + settings.spare_workers) > cores:
        log.warning(
            "The cluster has %d CPUs, and the workers need %d. Unless it grows, the run will wait "
            "and then fail: lower sampler.n_workers.",
            *(cores, needed),
        )
    return cores


def _names_a_file(env: EnvFactory) -> bool:
    """As `env.kwargs.xml_file=./robot.xml` does."""
    words = [word for word in env.kwargs.values() if isinstance(word, str) and 0 < len(word) < 256]
    return any(not Path(word).is_absolute() and Path(word).is_file() for word in words)
