"""Starting a private instance of Ray or joining a cluster, and the helper of `sampler=ray`."""

import logging
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

from rlrun.errors import RunError
from rlrun.sampling.workers import spawner
from rlrun.system import guard_group

_BOOTSTRAP = "ray_bootstrap_config.yaml"


@dataclass(frozen=True)
class Private:
    cpus: int

    def prepare(self, folder: Path) -> dict[str, Any]:
        """Returns the arguments of `ray.init`."""
        for name in [name for name in os.environ if name.startswith("RAY_AUTH_")]:
            del os.environ[name]  # they are meant for some cluster, whose token others may hold
        os.environ.update(spawner.saved_variable("HOME"))
        # Every user of this machine can reach loopback, and could run code here without a token.
        os.environ.update(loopback_only(folder), RAY_AUTH_MODE="token")
        token = Path.home() / ".ray/auth_token"  # Ray would make one too, but announce it
        token.parent.mkdir(0o700)
        token.touch(0o600)
        token.write_text(secrets.token_hex(32))
        return {
            "address": "local",  # whatever RAY_ADDRESS says
            "num_cpus": self.cpus,
            "include_dashboard": False,
            "_node_ip_address": "127.0.0.1",
            "_temp_dir": str(folder),
            "runtime_env": {"worker_process_setup_hook": f"{__name__}.restore_home"},
        }


@dataclass(frozen=True)
class Cluster:
    address: str
    files: dict[Path, Path]  # to send to every node, and where each goes

    def prepare(self, folder: Path) -> dict[str, Any]:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        runtime: dict[str, Any] = {"env_vars": spawner.WORKER_VARIABLES}
        for source, place in self.files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / place)
            runtime["working_dir"] = str(folder)
        return {"address": self.address, "runtime_env": runtime}


def loopback_only(folder: Path) -> dict[str, str]:
    """The variables under which Ray contacts nothing beyond this machine. Set before importing it.

    Even with usage statistics off, Ray asks the clouds' metadata addresses where it is, unless its
    home holds a bootstrap file. So it gets a home in `folder`, with links to all that the real one
    holds, since Python may find its packages there.
    """
    home = folder / "home"
    home.mkdir()
    (home / _BOOTSTRAP).write_text("{}\n")
    with suppress(OSError, RuntimeError):  # a container's user may have no home
        for entry in Path.home().iterdir():
            if entry.name not in (_BOOTSTRAP, ".ray"):
                (home / entry.name).symlink_to(entry)
    return {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps Ray to loopback
    }


def restore_home() -> None:
    """Once Ray has started in a process. What the user's code writes under `~` must outlast it."""
    spawner.restore_variable("HOME")


def temporary_folder() -> tempfile.TemporaryDirectory[str]:
    """Not under TMPDIR, which can be too long for the sockets that Ray makes inside."""
    place = os.environ.get("RAY_TMPDIR", "/tmp")
    return tempfile.TemporaryDirectory(prefix="rlrun-", dir=place, ignore_cleanup_errors=True)


@contextmanager
def connected(where: Private | Cluster, folder: str, options: dict[str, Any]) -> Iterator[Any]:
    """Gives the `ray` module. `options` for `ray.init` apply where `where` leaves a choice."""
    arguments = where.prepare(Path(folder))
    arguments["runtime_env"] |= options.get("runtime_env") or {}

    import ray  # only now, because it reads the variables as it is imported

    try:
        ray.init(**{"logging_level": logging.ERROR} | options | arguments)
        yield ray
    finally:
        ray.shutdown()


def main(control: Connection) -> NoReturn:
    folder = temporary_folder()
    # Kept, as it acts when this process lets go of it. It removes the folder once Ray is dead.
    _guard = guard_group(os.getpid(), folder.name)
    threading.Thread(target=_outlast_briefly, args=[os.getppid()], daemon=True).start()
    try:
        with suppress(EOFError, ConnectionError):
            _drive(control, control.recv(), folder.name)
    except Exception:
        logging.exception("The process that starts Ray's workers failed.")
    os._exit(0)


def _drive(control: Connection, where: Private | Cluster, folder: str) -> None:
    with ExitStack() as stack:
        try:
            ray = stack.enter_context(connected(where, folder, {}))
            from rlrun.sampling.workers.ray_relay import Relays

            relays = Relays()
        except Exception as error:
            doing = f"join Ray at {where.address}" if isinstance(where, Cluster) else "start Ray"
            control.send(RunError(f"Could not {doing}: {str(error).rstrip('.')}."))
        else:
            spawner.serve(control, relays, greeting=int(ray.cluster_resources().get("CPU", 0)))


def _outlast_briefly(learner: int) -> NoReturn:
    """Ray's calls can block for minutes, and must not keep anything alive that long."""
    while os.getppid() == learner:
        time.sleep(0.2)
    time.sleep(spawner.EXIT_SECONDS - 2)
    os._exit(0)
