"""What a run does between epochs: health checks, evaluation, video and the plot."""

import math
from dataclasses import dataclass, replace

from rlrun.config.settings import RunSettings
from rlrun.envs.generators import GlobalGenerators
from rlrun.envs.spaces import Spaces
from rlrun.errors import RunError, suggest
from rlrun.extras import require_extra
from rlrun.run.loop import Callback, Loop
from rlrun.run.plot import Plot
from rlrun.run.stopping import Stopping
from rlrun.run.user_callbacks import UserCallbacks
from rlrun.run.video import Video
from rlrun.run.window import check_window
from rlrun.sampling.camera import Camera
from rlrun.sampling.evaluation import Evaluator

# A saturated network can stay finite with weights like these, but it will never learn again.
LARGEST_WEIGHT = 1e5


def make_callbacks(settings: RunSettings, evaluator: Evaluator, spaces: Spaces) -> list[Callback]:
    """In the order in which they are called."""
    callbacks = [HealthCheck(), Evaluation(evaluator), UserCallbacks(settings)]
    callbacks += [Best(settings.eval.best_by), Stopping(settings.stop)]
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
        settings = loop.settings.eval
        if loop.every(settings.every) or loop.every_steps(settings.every_steps):
            metrics = loop.algorithm.evaluate(self.evaluator)
            loop.log({f"eval/{name}": value for name, value in metrics.items()})
            loop.evaluated = bool(metrics)


@dataclass
class Best(Callback):
    """Keeps the evaluated epoch with the highest value of a metric or, for -NAME, the lowest."""

    by: str

    def on_epoch(self, loop: Loop) -> None:
        if not loop.evaluated:
            return
        row, name = loop.row(), self.by.removeprefix("-")
        if (value := row.get(f"eval/{name}", row.get(name))) is None:
            if loop.best_epoch is None:
                loop.warn_once(f"eval.best_by: there is no {name} yet. {suggest(name, row)}")
            return
        score = value if name == self.by else -value
        # A rate soon stays at its limit, and then the policy that has trained longer is the better.
        if score > loop.best_return or (score == loop.best_return and name != "return_mean"):
            loop.mark_best(score)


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
