"""What a run does between epochs: health checks, evaluation, video, stopping and the plot."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from rlrun.config.settings import RunSettings, StopSettings
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.errors import RunError
from rlrun.extras import require_extra
from rlrun.run.checkpoints import Checkpoint
from rlrun.run.loop import Callback, Loop
from rlrun.run.plot import Plot
from rlrun.run.video import Video
from rlrun.run.window import check_window
from rlrun.sampling.camera import Camera
from rlrun.sampling.evaluation import Evaluator

# A saturated network can stay finite with weights like these, but it will never learn again.
LARGEST_WEIGHT = 1e5


def make_callbacks(settings: RunSettings, evaluator: Evaluator, spaces: Spaces) -> list[Callback]:
    """In the order in which they are called."""
    callbacks = [HealthCheck(), Evaluation(evaluator), Stopping(settings.stop)]
    if settings.plot:
        check_window("plot=true", "plot=false, and log.video_every=N for videos")
        callbacks.append(Plot(evaluator))
    if settings.log.video_every:
        require_extra("imageio_ffmpeg", "log.video_every", "video")
    if settings.plot or settings.log.video_every:
        with GlobalGenerators().borrowed(0):
            camera = Camera(evaluator.env, spaces)  # refuses an environment that cannot be drawn
        callbacks.append(VideoClips(evaluator, camera))
    return callbacks


class HealthCheck(Callback):
    """Fails a run that has diverged, before that reaches a log or a checkpoint."""

    def on_epoch(self, loop: Loop) -> None:
        faults = []
        for name, network in loop.algorithm.networks().items():
            if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
                faults.append(f"the {name} network holds NaN or infinity")
        if any(w.abs().max() > LARGEST_WEIGHT for w in loop.algorithm.policy.trainable()):
            faults.append(f"the policy's weights have passed {LARGEST_WEIGHT:,.0f}")
        faults += [f"{name} is {v}" for name, v in loop.metrics.items() if not math.isfinite(v)]
        if faults:
            raise RunError(
                f"The update diverged in epoch {loop.epoch}, at step {loop.stats.steps:,}: "
                f"{faults[0]}. Try a smaller learning rate or step, or normalise observations and "
                "rewards."
            )


@dataclass
class Evaluation(Callback):
    evaluator: Evaluator

    def on_epoch(self, loop: Loop) -> None:
        if loop.every(loop.settings.eval.every):
            metrics = loop.algorithm.evaluate(self.evaluator)
            loop.log({f"eval/{name}": value for name, value in metrics.items()})
            if metrics.get("return_mean", -math.inf) > loop.best_return:
                loop.mark_best(metrics["return_mean"])


@dataclass
class Stopping(Callback):
    rules: StopSettings

    def on_epoch(self, loop: Loop) -> None:
        if rule := self._met(loop.epoch, loop.stats.recent_return, loop.logger.elapsed):
            loop.stop(rule)

    on_start = on_epoch  # a resumed run may have met a rule already

    def met_in(self, checkpoint: Checkpoint) -> str | None:
        logs = checkpoint.read("journal")
        returns = logs["tally"]["recent"]
        return self._met(checkpoint.epoch, fmean(returns) if returns else None, logs["elapsed"])

    def _met(self, epoch: int, recent_return: float | None, seconds: float) -> str | None:
        target, minutes = self.rules.return_recent, self.rules.minutes
        if target is not None and recent_return is not None and recent_return >= target:
            return f"stop.return_recent={target:g}"
        if epoch and minutes and seconds >= 60 * minutes:
            return f"stop.minutes={minutes:g}"
        return None


@dataclass
class VideoClips(Callback):
    """Records the first of the episodes that an evaluation plays."""

    evaluator: Evaluator
    camera: Camera

    def on_epoch(self, loop: Loop) -> None:
        if loop.every(loop.settings.log.video_every):
            with loop.logger.new_video() as path, Video(path) as video:
                one = replace(self.evaluator, episodes=1)
                loop.algorithm.evaluate(self.camera.filming(one, [video]))
