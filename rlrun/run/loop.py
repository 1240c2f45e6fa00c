"""The one epoch loop."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing

from rlrun.algos.algorithm import Algorithm
from rlrun.envs.generators import GlobalGenerators
from rlrun.errors import RunError, Stopped
from rlrun.nets.policy import Policy
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.directory import RunDirectory
from rlrun.run.display import Display, number
from rlrun.run.health import check_health
from rlrun.run.journal import Journal
from rlrun.run.settings import RunSettings
from rlrun.run.signals import StopRequest
from rlrun.run.tally import Tally
from rlrun.types import Metrics, RunSampler, State, Stateful

log = logging.getLogger(__name__)

_SAVING_SHARE = 0.03  # of the time, at most, when checkpoints go by the clock


class Loop:
    def __init__(
        self,
        settings: RunSettings,
        algorithm: Algorithm,
        sampler: RunSampler,
        evaluate: Callable[[Policy], Metrics],
    ) -> None:
        self.settings, self.algorithm, self._evaluate = settings, algorithm, evaluate
        self._tally = Tally(sampler)
        self._journal = Journal(self._tally)
        self._epoch = 0
        self._saved_epoch: int | None = None
        self._best_epoch: int | None = None
        self._best_return = -math.inf
        self._parts: dict[str, Stateful] = {
            "algorithm": algorithm,
            "sampler": sampler,
            "journal": self._journal,
            "loop": self,
            "generators": GlobalGenerators(),  # last, as restoring the others may draw from them
        }

    @property
    def progress(self) -> float:
        return self.settings.progress(self._epoch, self._tally.steps)

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_networks(self.algorithm.networks())
        for name, part in self._parts.items():
            part.load_state_dict(checkpoint.read(name))
        self._saved_epoch = self._epoch

    def run(self, directory: RunDirectory, *, save_first: bool) -> Metrics:
        """Train until the budget is spent, and return the last logged row."""
        self._checkpoints = Checkpoints(directory)
        self._checkpoints.set_aside_after(self._epoch)
        self._next_save = time.monotonic() + self.settings.checkpoint.every_seconds
        returns = self._journal.open(directory.path)
        stop = StopRequest()
        with stop.listening(), closing(self._journal), Display(returns, self.progress) as display:
            if save_first:
                self._save()
            row = None
            while self.progress < 1:
                row = self._train_epoch()
                stop.epoch_finished()
                if row:
                    display.show(row, self.progress)
                if (stopping := stop.signal) or self._save_is_due():
                    self._save()
                if stopping and self.progress < 1:
                    raise Stopped(stopping)
            if row is None:  # After the checkpoint, so that a longer budget takes this row back.
                row = self._journal.write_row(self._epoch, {})
                display.show(row, self.progress)
        return row

    def _train_epoch(self) -> Metrics | None:
        """Returns the row that it logged, if it did."""
        metrics = self.algorithm.epoch(self._tally, self.progress)
        self._epoch += 1
        check_health(self.algorithm, metrics, self._epoch, self._tally.steps)
        self._journal.add_epoch(self._epoch, metrics)
        evaluation = {}
        if self._every(self.settings.eval.every):
            evaluation = self._evaluate(self.algorithm.policy)
            if evaluation["return_mean"] > self._best_return:
                self._best_return, self._best_epoch = evaluation["return_mean"], self._epoch
        if evaluation or self._every(self.settings.log.every):
            return self._journal.write_row(self._epoch, evaluation)
        return None

    def _every(self, epochs: int | None) -> bool:
        return epochs is not None and self._epoch % epochs == 0

    def _save_is_due(self) -> bool:
        every = self.settings.checkpoint.every
        scheduled = self._every(every) if every else time.monotonic() >= self._next_save
        return scheduled or self.progress >= 1 or self._best_epoch == self._epoch

    def _save(self) -> None:
        start = time.monotonic()
        networks = {name: net.state_dict() for name, net in self.algorithm.networks().items()}
        try:
            states = {name: part.state_dict() for name, part in self._parts.items()}
            self._checkpoints.save(
                {"networks": networks, **states}, self._epoch, self._tally.steps, self._best_epoch
            )
        except OSError as error:
            raise RunError(f"Could not save epoch {self._epoch}: {error.strerror}.") from None
        self._saved_epoch = self._epoch
        self._checkpoints.prune(self.settings.checkpoint.keep)
        now = time.monotonic()
        wait = max(self.settings.checkpoint.every_seconds, (now - start) / _SAVING_SHARE)
        self._next_save = now + wait
        log.debug("Saved epoch %d in %.2f s.", self._epoch, now - start)

    def standing(self) -> str:
        """What is safe on disk, and what is not."""
        if self._saved_epoch is None:
            return "No checkpoint had been saved yet, so a resume starts from the beginning."
        if self._saved_epoch == self._epoch:
            return f"The last checkpoint is epoch {self._saved_epoch}; no finished epoch is lost."
        lost = self._epoch - self._saved_epoch
        return f"The last checkpoint is epoch {self._saved_epoch}; the {lost} after it are lost."

    def result(self, row: Metrics) -> str:
        text = f"{self._epoch:,} epochs, {self._tally.steps:,} steps, {row['time/elapsed']:,.0f} s"
        if "return_recent" in row:
            text += f", recent return {number(row['return_recent'])}"
        if self._best_epoch is not None:
            text += f", best evaluation {number(self._best_return)} at epoch {self._best_epoch}"
        return text

    def state_dict(self) -> State:
        return {"epoch": self._epoch, "best": (self._best_epoch, self._best_return)}

    def load_state_dict(self, state: State) -> None:
        self._epoch, (self._best_epoch, self._best_return) = state["epoch"], state["best"]
