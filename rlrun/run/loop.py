"""The one epoch loop: learn, call the callbacks, log, and save."""

import logging
import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from rlrun.algos.algorithm import Algorithm
from rlrun.compile import Compiler, compiling
from rlrun.config.settings import RunSettings
from rlrun.envs.factory import EnvFactory
from rlrun.envs.generators import GlobalGenerators
from rlrun.errors import RunError, Stopped, counted
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.chunks import ChunkFiles
from rlrun.run.directory import RunDirectory
from rlrun.run.episode_stats import EpisodeStats
from rlrun.run.history import Origin
from rlrun.run.loggers.metrics import Logger, MetricsLogger
from rlrun.run.signals import StopRequest, exit_as_failure
from rlrun.types import Metrics, RunSampler, State, Stateful

log = logging.getLogger(__name__)

_SAVING_SHARE = 0.03  # of the time, at most, when checkpoints go by the clock


class Callback:
    """Work between epochs. It reads the loop, and may call its `log`, `stop` and `mark_best`."""

    def on_start(self, loop: "Loop") -> None:
        """Before the first epoch of this process, in a new run or a resumed one."""

    def on_epoch(self, loop: "Loop") -> None:
        """After the update, and before the epoch is logged or saved."""

    def on_end(self, loop: "Loop") -> None:
        """However the loop has ended."""

    def state_dict(self) -> State:
        """What a resume needs. It is saved under the name of the class."""
        return {}

    def load_state_dict(self, state: State) -> None:
        """Before `on_start`, if the checkpoint has a state."""


class Loop:
    def __init__(
        self,
        settings: RunSettings,
        algorithm: Algorithm,
        sampler: RunSampler,
        env: EnvFactory,
        callbacks: Sequence[Callback],
    ) -> None:
        self.settings, self.algorithm, self.sampler, self.env = settings, algorithm, sampler, env
        self.callbacks = callbacks
        self.compiler: Compiler | None = None  # of the updates; callbacks always run eagerly
        self.stats = EpisodeStats(sampler, info_sums=settings.log.info_sums)
        self.logger = MetricsLogger(self.stats)
        self.epoch = 0
        self.metrics: Metrics = {}  # the algorithm's, of the latest epoch
        self.stopped_by: str | None = None  # the reason given to `stop`
        self.best_epoch: int | None = None
        self.best_return = -math.inf
        self.evaluated = False  # in the latest epoch
        self._steps_before, self._save_asked = 0, False
        self._warned: set[str] = set()
        self._logged: Metrics = {}
        self._saved_epoch: int | None = None
        self._chunks = ChunkFiles()
        self._parts: dict[str, Stateful] = {  # by the names of a checkpoint's files
            "algorithm": algorithm,
            "sampler": sampler,
            "journal": self.logger,
            "loop": self,
            "generators": GlobalGenerators(),  # last, as restoring the others may draw from them
        }

    def run(
        self,
        directory: RunDirectory,
        loggers: Sequence[Logger],
        origin: Callable[[], Origin],
        *,
        save_first: bool,
    ) -> None:
        """Train until the budget is spent or a callback stops it. A signal raises `Stopped`.

        `origin` is asked before each checkpoint what made it.
        """
        self.directory, self._identity, self._origin = directory, directory.identity(), origin
        Checkpoints(directory).set_aside_after(self.epoch)
        self._next_save = time.monotonic() + self.settings.checkpoint.every_seconds
        request = StopRequest()
        with exit_as_failure(), request.listening(), ExitStack() as stack:
            stack.enter_context(self.logger.writing(directory.path, self.epoch, loggers))
            for callback in self.callbacks:
                callback.on_start(self)
                stack.callback(callback.on_end, self)
            if save_first:
                self._save()
            while not self._ended and not request.signal:
                with request.epoch():
                    self._train_epoch()
                if self._save_is_due():
                    self._save()
            if self._saved_epoch != self.epoch:
                self._save()
            if self._ended and self.logger.logged_epoch < self.epoch:
                self.logger.write_row(self.epoch, {})  # after the save: a longer budget undoes it
        if request.signal:  # even in the last epoch, since a sweep or script must not go on
            raise Stopped(request.signal)

    def _train_epoch(self) -> None:
        self.stats.progress, self._steps_before = self.progress, self.stats.steps
        self.evaluated = False
        with compiling(self.compiler):
            self.metrics, self._logged = self.algorithm.epoch(self.stats, self.progress), {}
        self.epoch += 1
        self.check_folder()
        if "return_recent" in self.metrics:  # an algorithm's own, in place of its episodes'
            self.stats.set_recent_return(self.metrics.pop("return_recent"))
        self.metrics |= self.algorithm.policy.extra_metrics()
        for callback in self.callbacks:
            callback.on_epoch(self)
        self.logger.add_epoch(self.epoch, self.metrics)
        if self._logged or self.every(self.settings.log.every):
            self.logger.write_row(self.epoch, self._logged)

    @property
    def progress(self) -> float:
        return self.settings.progress(self.epoch, self.stats.steps)

    @property
    def _ended(self) -> bool:
        return self.progress >= 1 or self.stopped_by is not None

    def every(self, epochs: int | None) -> bool:
        return epochs is not None and self.epoch % epochs == 0

    def every_steps(self, steps: int | None) -> bool:
        """Whether the latest epoch has reached another multiple of them."""
        return steps is not None and self.stats.steps // steps > self._steps_before // steps

    def row(self) -> Metrics:
        """In `on_epoch`: what progress.csv would get, as it stands."""
        return self.logger.row(self.epoch, self.metrics, self._logged)

    def warn_once(self, message: str) -> None:
        """Messages that begin alike, up to a colon, count as one."""
        if (topic := message.partition(":")[0]) not in self._warned:
            self._warned.add(topic)
            log.warning("%s", message)

    def save_soon(self) -> None:
        """Once this epoch is logged. That checkpoint is never pruned."""
        self._save_asked = True

    def log(self, metrics: Metrics) -> None:
        """Give this epoch a row of its own, with these in it."""
        self._logged |= metrics

    def stop(self, reason: str) -> None:
        """Finish after this epoch, with a checkpoint."""
        self.stopped_by = reason

    def mark_best(self, score: float) -> None:
        """Save this epoch, and keep it as `best`."""
        self.best_epoch, self.best_return = self.epoch, score

    def forget_best(self) -> None:
        """Later evaluations measure something else, and cannot be ranked with those so far."""
        self.best_epoch, self.best_return = None, -math.inf

    def check_folder(self) -> None:
        """Writing on would leave half a run under the old name, or spoil one that took it."""
        if self.directory.identity() != self._identity:
            raise RunError(
                f"{self.directory.path} was moved or deleted while the run trained in it. "
                f"{self.what_is_saved()} To go on, give its new place as resume=."
            ) from None

    def _save_is_due(self) -> bool:
        every = self.settings.checkpoint.every
        scheduled = self.every(every) if every else time.monotonic() >= self._next_save
        return scheduled or self._save_asked or self.best_epoch == self.epoch

    def _save(self) -> None:
        self.check_folder()
        start, checkpoints = time.monotonic(), Checkpoints(self.directory)
        if self._save_asked:  # first, so that no kill can leave it to be pruned
            self.directory.note(kept=[*self.directory.record().get("kept", ()), self.epoch])
            self._save_asked = False
        networks = {name: net.state_dict() for name, net in self.algorithm.networks().items()}
        self.algorithm.write_results(self.directory.path)  # first, so no finished run lacks them
        try:
            states = {name: part.state_dict() for name, part in self._parts.items()}
            where = self.epoch, self.stats.steps, self.best_epoch
            checkpoints.save({"networks": networks, **states}, *where, self._origin(), self._chunks)
        except OSError as error:
            raise RunError(f"Could not save epoch {self.epoch}: {error.strerror}.") from None
        self._saved_epoch = self.epoch
        checkpoints.prune(self.settings.checkpoint.keep)
        now = time.monotonic()
        wait = max(self.settings.checkpoint.every_seconds, (now - start) / _SAVING_SHARE)
        self._next_save = now + wait
        log.debug("Saved epoch %d in %.2f s.", self.epoch, now - start)

    def what_is_saved(self) -> str:
        if self._saved_epoch is None:
            return "No checkpoint had been saved yet, so a resume starts from the beginning."
        lost = self.epoch - self._saved_epoch
        loss = counted(lost, "later epoch") if lost else "no finished epoch"
        return f"The last checkpoint is epoch {self._saved_epoch}, with {loss} lost."

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_networks(self.algorithm.networks())
        for name, part in self._parts.items():
            part.load_state_dict(checkpoint.read(name))
        self._saved_epoch = self.epoch

    def state_dict(self) -> State:
        eager = self.compiler.state_dict() if self.compiler else {}
        states = {type(each).__name__: each.state_dict() for each in self.callbacks}
        return {
            "epoch": self.epoch,
            "best": (self.best_epoch, self.best_return),
            "eager": eager,
            "callbacks": {name: state for name, state in states.items() if state},
        }

    def load_state_dict(self, state: State) -> None:
        self.epoch, (self.best_epoch, self.best_return) = state["epoch"], state["best"]
        for callback in self.callbacks:
            if saved := state["callbacks"].get(type(callback).__name__):
                callback.load_state_dict(saved)
        if self.compiler:
            self.compiler.load_state_dict(state["eager"])
