"""`sampler=ray`: workers on a Ray cluster, or on a private instance of Ray.

Only the helper process imports Ray, which would otherwise take over the learner's signal handlers.
"""

import importlib.util
import logging
import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from rlrun.envs.factory import EnvFactory
from rlrun.errors import InputError, RunError
from rlrun.extras import install_command
from rlrun.marks import Key
from rlrun.sampling.workers.pool import ProcessSampler
from rlrun.sampling.workers.ray_driver import Cluster, Private, main
from rlrun.sampling.workers.spawner import WorkerSpawner
from rlrun.sampling.workers.user_files import UserFiles
from rlrun.system import usable_cores

log = logging.getLogger(__name__)

_HOW = (
    "Give the HOST:PORT that `ray start --head` printed, or auto, or null for a private instance."
)


@dataclass(kw_only=True, eq=False)
class RaySampler(ProcessSampler):
    address: Annotated[str | None, Key.OPERATIONAL, Key.CODE]  # a cluster answers in pickles
    send_files: Annotated[bool, Key.OPERATIONAL]

    def __post_init__(self) -> None:
        if not importlib.util.find_spec("ray"):
            raise InputError(f"sampler=ray needs Ray. To install it:\n  {install_command('ray')}")
        if self.address is not None:
            _check(self.address)
        super().__post_init__()

    def _user_files(self) -> UserFiles:
        files = UserFiles.here()
        send = (
            self.address and self.send_files and (files.code_folders() or _names_a_file(self.env))
        )
        return files.copied() if send else files

    def _make_spawner(self, user_files: UserFiles) -> tuple[WorkerSpawner, int]:
        settings = self.settings
        if self.address is None:
            cores = len(usable_cores())
            needed = settings.count(cores) + settings.spare_workers
            return WorkerSpawner(main, Private(needed)), cores
        spawner = WorkerSpawner(main, Cluster(self.address, user_files.files()))
        try:
            cores = spawner.open()
        except RunError as error:
            raise InputError(f"{error} {_HOW}") from None
        if (needed := settings.count(cores) + settings.spare_workers) > cores:
            log.warning(
                "The cluster has %d CPUs, and the workers need %d. Unless it grows, the run will "
                "wait and then fail: lower sampler.n_workers.",
                *(cores, needed),
            )
        return spawner, cores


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


def _names_a_file(env: EnvFactory) -> bool:
    """As `env.kwargs.xml_file=./robot.xml` does."""
    texts = [text for text in env.kwargs.values() if isinstance(text, str) and 0 < len(text) < 256]
    return any(not Path(text).is_absolute() and Path(text).is_file() for text in texts)
