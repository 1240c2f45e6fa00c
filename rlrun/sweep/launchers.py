"""What each of Hydra's launchers needs around a sweep, and around each job."""

import fcntl
import itertools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from omegaconf import DictConfig

from rlrun.config.compose import resolved
from rlrun.config.keys import Config
from rlrun.errors import InputError, Stopped
from rlrun.run.signals import GRACE_SECONDS, handling, stop_at_once
from rlrun.sweep.process import STOP_SIGNALS, in_own_process
from rlrun.system import usable_cores

T = TypeVar("T")

_GPUS = "CUDA_VISIBLE_DEVICES"

_POLL_SECONDS = 0.1


def runs_elsewhere(config: DictConfig) -> bool:
    """Whether the launcher's jobs go to other machines, as on Slurm or a Ray cluster."""
    launcher = SweepLauncher.of(config, Path(), batch=1)
    return launcher.shares_screen and launcher.machine is None


@dataclass(frozen=True)
class SweepLauncher:
    kind: str  # the name of its class
    machine: "Machine | None"  # if the jobs run beside the sweep, in other processes
    ray_options: dict[str, Any]
    gpus: dict[str, str] = field(default_factory=dict)  # the sweep's own choice, as a variable

    @staticmethod
    def of(config: DictConfig, folder: Path, batch: int) -> "SweepLauncher":
        """`batch` is the number of jobs that it is handed at a time."""
        kind, cores = config._target_.rpartition(".")[2], len(usable_cores())
        ray_options = resolved(config.ray.init) if kind == "RayLauncher" else {}
        at_once = 0
        if kind == "JoblibLauncher":
            at_once = config.n_jobs if config.n_jobs > 0 else max(1, cores + 1 + config.n_jobs)
            if at_once == 1:
                return SweepLauncher("BasicLauncher", None, {})  # joblib starts no process for that
        elif kind == "LocalLauncher":
            at_once = batch
        elif kind == "RayLauncher" and ray_options.get("address") in (None, "local"):
            each = config.ray.remote.get("num_cpus") or 1
            at_once = max(1, int((ray_options.get("num_cpus") or cores) // each))
        machine = Machine(folder.absolute() / ".locks", min(at_once, batch)) if at_once else None
        gpus = {_GPUS: os.environ[_GPUS]} if _GPUS in os.environ else {}
        return SweepLauncher(kind, machine, ray_options, gpus)

    @property
    def shares_screen(self) -> bool:
        return self.kind != "BasicLauncher"

    @contextmanager
    def around_sweep(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.kind == "RayLauncher":
                stack.callback(os.environ.update, dict(os.environ))
                stack.callback(os.environ.clear)
                os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
                if self.machine:
                    stack.enter_context(_private_ray(self.ray_options))
            if self.machine:  # after Ray, which sets signal handlers of its own
                stack.enter_context(self.machine.hosting())
            yield

    def run(self, job: Callable[[], T], config: Config, if_it_dies: Callable[[str], T]) -> T:
        """Call `job` in a process of its own; see `in_own_process`."""
        if not self.shares_screen:
            return in_own_process(job, config, if_it_dies=if_it_dies)
        with (
            handling(dict.fromkeys(STOP_SIGNALS, stop_at_once)),
            self.machine.seat() if self.machine else nullcontext(),
        ):
            if self.kind not in ("LocalLauncher", "SlurmLauncher"):
                return in_own_process(job, config, if_it_dies=if_it_dies)
            from submitit import JobEnvironment

            # Submitit requeues a job, and ends it, as soon as it gets its signal. So save first.
            notice = signal.Signals(JobEnvironment._usr_sig())
            call, signals = partial(self._until, notice, job), (*STOP_SIGNALS, notice)
            try:
                return in_own_process(call, config, if_it_dies=if_it_dies, signals=signals)
            except Stopped as stopped:
                if stopped.signal_number == notice:
                    signal.raise_signal(notice)
                raise

    def _until(self, notice: signal.Signals, job: Callable[[], T]) -> T:
        """In the job's own process."""
        noticed = threading.Event()

        def listen() -> None:
            signal.sigwait([notice])
            noticed.set()
            signal.pthread_kill(main, signal.SIGTERM)

        # Slurm gives notice to every process. Those that the job starts inherit a block, and
        # would not inherit a handler.
        signal.pthread_sigmask(signal.SIG_BLOCK, [notice])
        main = threading.get_ident()
        threading.Thread(target=listen, daemon=True).start()
        if self.kind == "LocalLauncher" and not os.environ.get(_GPUS):
            os.environ.pop(_GPUS, None)  # submitit hides them all, unless gpus_per_node is set
            os.environ.update(self.gpus)
        while not noticed.is_set():
            try:
                return job()
            except Stopped as stopped:
                # Slurm sends SIGTERM ahead of a pre-emption. A job that left now would be lost.
                early = stopped.signal_number == signal.SIGTERM
                if not early or (self.machine and self.machine.is_stopping()):
                    raise
        raise Stopped(notice)


@contextmanager
def _private_ray(options: dict[str, Any]) -> Iterator[None]:
    """The instance that `sampler=ray` would start. Hydra's launcher uses one that is running."""
    from rlrun.sampling.workers.ray_driver import Private, connected, restore_home, temporary_folder

    os.environ.setdefault("RAY_DEDUP_LOGS", "0")  # jobs' lines differ only in their numbers
    private = Private(options.get("num_cpus") or len(usable_cores()))
    with (
        temporary_folder() as folder,
        handling({signal.SIGTERM: stop_at_once}),
        connected(private, folder, options),
    ):
        restore_home()
        yield


def _lock(path: Path, mode: int) -> BinaryIO | None:
    """The open file, which holds the lock until it is closed; or None if the lock is taken."""
    file = path.open("a+b")
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def _is_held(path: Path) -> bool:
    if file := _lock(path, fcntl.LOCK_SH):
        file.close()
    return file is None


@dataclass(frozen=True)
class Machine:
    """Jobs that run side by side on one machine divide its cores, and stop with their sweep.

    All of it rests on file locks, which the system releases however their holder ends.
    """

    folder: Path  # for the locks
    at_once: int  # jobs

    @contextmanager
    def hosting(self) -> Iterator[None]:
        """In the sweep's process. A signal waits for the jobs to save; a second does not."""
        self.folder.mkdir(exist_ok=True)
        if not (lock := _lock(self.folder / "sweep", fcntl.LOCK_EX)):
            raise InputError(f"Another process is running the sweep in {self.folder.parent}.")
        (self.folder / "stop").unlink(missing_ok=True)
        with lock, handling({signal.SIGINT: self._stop, signal.SIGTERM: self._stop}):
            yield

    def _stop(self, number: int, frame: object) -> None:
        if not (self.folder / "stop").exists():
            (self.folder / "stop").touch()
            deadline = time.monotonic() + 2 * GRACE_SECONDS
            while time.monotonic() < deadline and any(map(_is_held, self.folder.glob("seat-*"))):
                time.sleep(_POLL_SECONDS)
        raise Stopped(number)

    def is_stopping(self) -> bool:
        return (self.folder / "stop").exists() or not _is_held(self.folder / "sweep")

    @contextmanager
    def seat(self) -> Iterator[None]:
        """In a job's process. It gets SIGTERM if the sweep stops or dies."""
        for number in itertools.count():
            if lock := _lock(self.folder / f"seat-{number}", fcntl.LOCK_EX):
                break
        assert lock
        done = threading.Event()
        threading.Thread(target=self._watch, args=[done], daemon=True).start()
        try:
            with lock, ExitStack() as stack:
                if sys.platform == "linux":
                    # Physics threads and workers count the cores that they may use, and so follow.
                    cores = usable_cores()
                    shares = min(self.at_once, len(cores))
                    stack.callback(os.sched_setaffinity, 0, cores)
                    os.sched_setaffinity(0, cores[number % shares :: shares])
                if self.is_stopping():
                    raise Stopped(signal.SIGTERM)
                yield
        finally:
            done.set()
            if not _is_held(self.folder / "sweep"):  # the sweep has died
                os._exit(1)  # a launcher's worker would wait for the next job for minutes

    def _watch(self, done: threading.Event) -> None:
        while not done.wait(_POLL_SECONDS):
            if self.is_stopping():
                os.kill(os.getpid(), signal.SIGTERM)
                return
