"""The one epoch loop."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing

from rlrun.algos.algorithm import Algorithm
from rlrun.config.settings import RunSettings
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.profile import EnvProfile
from rlrun.envs.startup import run_trial
from rlrun.errors import RunError, Stopped
from rlrun.run.audience import Audience
from rlrun.run.checkpoints import Checkpoint, Checkpoints
from rlrun.run.directory import RunDirectory
from rlrun.run.display import Display, number
from rlrun.run.episode_stats import EpisodeStats
from rlrun.run.health import check_health
from rlrun.run.history import Origin
from rlrun.run.journal import Journal
from rlrun.run.messages import counted
from rlrun.run.signals import StopRequest, exit_as_failure
from rlrun.sampling.evaluation import Evaluator
from rlrun.types import Metrics, RunSampler, State, Stateful

log = logging.getLogger(__name__)

_SAVING_SHARE = 0.03  # of the time, at most, when checkpoints go by the clock


class Loop:
    def __init__(
        self,
        settings: RunSettings,
        algorithm: Algorithm,
        sampler: RunSampler,
        evaluator: Evaluator,
        audience: Audience,
    ) -> None:
        self.settings, self.algorithm, self._evaluator = settings, algorithm, evaluator
        self._audience = audience
        self._tally = EpisodeStats(sampler)
        self._warm_up = getattr(sampler, "warm_up", lambda: None)  # if it has workers
        self._journal = Journal(self._tally)
        self._epoch = 0
        self.stopped_by: str | None = None  # the rule of `stop` that ended the run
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

    @property
    def profile(self) -> EnvProfile:
        return self._evaluator.env.profile

    def try_environment(self, code: str | None) -> None:
        """Its first steps, unless the run has already learned all this of the same `code`."""
        settings, profile = self.settings, self.profile
        beside = bool(settings.eval.every or settings.log.video_every)
        env, instances = self._evaluator.env, min(self._tally.n_envs + beside, 2)
        known = profile.instances >= instances and profile.code == code and env.replay_on_resume
        if profile.saves != "nothing" and not known:
            with exit_as_failure():
                run_trial(env, self.algorithm.policy.spaces, instances, self._warm_up())
            profile.code = code

    def restore(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_networks(self.algorithm.networks())
        for name, part in self._parts.items():
            part.load_state_dict(checkpoint.read(name))
        self._saved_epoch, self.stopped_by = self._epoch, self._rule_met()

    def forget_best(self) -> None:
        """Later evaluations measure something else, and cannot be ranked with those so far."""
        self._best_epoch, self._best_return = None, -math.inf

    def _seconds_left(self) -> float:
        return max(0.0, 60 * (self.settings.stop.minutes or math.inf) - self._journal.elapsed)

    def _rule_met(self) -> str | None:
        stop, recent = self.settings.stop, self._tally.recent_return
        if stop.return_recent is not None and recent is not None and recent >= stop.return_recent:
            return f"stop.return_recent={stop.return_recent:g}"
        if self._epoch and self._seconds_left() == 0:
            return f"stop.minutes={stop.minutes:g}"
        return None

    @property
    def _ended(self) -> bool:
        return self.progress >= 1 or self.stopped_by is not None

    def run(
        self, directory: RunDirectory, origin: Callable[[], Origin], *, save_first: bool, live: bool
    ) -> None:
        """Train until the budget is spent or a rule of `stop` is met. A signal raises `Stopped`.

        `origin` is asked before each checkpoint what made it.
        """
        self._origin, self._directory, self._identity = origin, directory, directory.identity()
        self._checkpoints, self._folder = Checkpoints(directory), directory.path
        self._checkpoints.set_aside_after(self._epoch)
        self._next_save = time.monotonic() + self.settings.checkpoint.every_seconds
        returns = self._journal.open(directory.path, directory.record().get("swept", {}))
        stop = StopRequest()
        with (
            exit_as_failure(),
            stop.listening(),
            closing(self._journal),
            self._audience.watching(),
            Display(returns, self.progress, live=live) as display,
        ):
            if save_first:
                self._save()
            while not self._ended and not stop.signal:
                with stop.epoch():
                    row = self._train_epoch()
                self.stopped_by = self._rule_met()
                self._audience.offer(f"{directory.path.name}, epoch {self._epoch:,}")
                if row:
                    display.show(row, self.progress, self._seconds_left())
                if self._save_is_due():
                    self._save()
            if self._saved_epoch != self._epoch:
                self._save()
            if self._ended and self._journal.logged_epoch < self._epoch:
                # After the checkpoint, so that a longer budget takes this row back.
                display.show(self._journal.write_row(self._epoch, {}), self.progress)
        if stop.signal:  # even in the last epoch, since a sweep or script must not go on
            raise Stopped(stop.signal)

    def _train_epoch(self) -> Metrics | None:
        """Returns the row that it logged, if it did."""
        metrics = self.algorithm.epoch(self._tally, self.progress)
        self._epoch += 1
        self.check_folder()
        if "return_recent" in metrics:  # to the tally, which `stop` and the checkpoint read too
            self._tally.set_recent_return(metrics.pop("return_recent"))
        metrics |= self.algorithm.policy.extra_metrics()
        check_health(self.algorithm, metrics, self._epoch, self._tally.steps)
        self._journal.add_epoch(self._epoch, metrics)
        evaluation = {}
        if self._every(self.settings.eval.every):
            evaluation = self.algorithm.evaluate(self._evaluator)
            if evaluation.get("return_mean", -math.inf) > self._best_return:
                self._best_return, self._best_epoch = evaluation["return_mean"], self._epoch
        if self._every(self.settings.log.video_every):
            self._journal.add_video(self._audience.record)
        if evaluation or self._every(self.settings.log.every):
            return self._journal.write_row(self._epoch, evaluation)
        return None

    def check_folder(self) -> None:
        """Writing on would leave half a run under the old name, or spoil one that took it."""
        if self._directory.identity() != self._identity:
            raise RunError(
                f"{self._folder} was moved or deleted while the run trained in it. "
                f"{self.standing()} To go on, give its new place as resume=."
            ) from None

    def _every(self, epochs: int | None) -> bool:
        return epochs is not None and self._epoch % epochs == 0

    def _save_is_due(self) -> bool:
        every = self.settings.checkpoint.every
        scheduled = self._every(every) if every else time.monotonic() >= self._next_save
        return scheduled or self._best_epoch == self._epoch

    def _save(self) -> None:
        self.check_folder()
        start = time.monotonic()
        networks = {name: net.state_dict() for name, net in self.algorithm.networks().items()}
        self.algorithm.write_results(self._folder)  # first, so that no finished run lacks them
        try:
            states = {name: part.state_dict() for name, part in self._parts.items()}
            where = self._epoch, self._tally.steps, self._best_epoch
            self._checkpoints.save({"networks": networks, **states}, *where, self._origin())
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
        lost = self._epoch - self._saved_epoch
        loss = counted(lost, "later epoch") if lost else "no finished epoch"
        return f"The last checkpoint is epoch {self._saved_epoch}, with {loss} lost."

    def result(self) -> str:
        text = f"{counted(self._epoch, 'epoch')}, {counted(self._tally.steps, 'step')}"
        text += f", {self._journal.elapsed:,.0f} s"
        if (recent := self._tally.recent_return) is not None:
            text += f", recent return {number(recent)}"
        elif self._tally.is_unended:
            text += ".\nNo episode ended, so there is no return. If none ever does, set "
            text += "env.max_episode_length"
        if self._best_epoch is not None:
            best = number(self._best_return)
            text += f".\nThe best evaluation was {best}, at epoch {self._best_epoch}"
        return text

    def state_dict(self) -> State:
        return {"epoch": self._epoch, "best": (self._best_epoch, self._best_return)}

    def load_state_dict(self, state: State) -> None:
        self._epoch, (self._best_epoch, self._best_return) = state["epoch"], state["best"]
